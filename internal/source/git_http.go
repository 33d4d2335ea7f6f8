package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

type httpRemote struct {
	client  *http.Client
	address *url.URL
	creds   *credentials
}

type httpSession struct {
	httpRemote
	io.ReadCloser
	base string // where the repository is, after redirects
}

func (r httpRemote) connect(ctx context.Context) (session, error) {
	s := &httpSession{httpRemote: r, ReadCloser: http.NoBody, base: strings.TrimSuffix(r.address.String(), "/")}
	return s, s.exchange(ctx, http.MethodGet, "/info/refs?service=git-upload-pack", nil)
}

func (s *httpSession) send(ctx context.Context, request []byte) error {
	return s.exchange(ctx, http.MethodPost, "/git-upload-pack", request)
}

func (s *httpSession) exchange(ctx context.Context, method, suffix string, body []byte) error {
	_ = s.Close()
	request, err := http.NewRequestWithContext(ctx, method, s.base+suffix, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "git/2.0 (stackhand)") // some hosts speak Git only to this prefix
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
		request.Header.Set("Accept", "application/x-git-upload-pack-result")
	}
	switch {
	case s.creds.anonymous() || request.URL.Host != s.address.Host:
	case s.creds.BearerToken != "":
		request.Header.Set("Authorization", "Bearer "+s.creds.BearerToken)
	default:
		request.Header.Set("Authorization", "Basic "+s.creds.basic())
	}
	answer, err := s.client.Do(request)
	if err != nil {
		return err
	}
	if err := s.check(answer); err != nil {
		_ = answer.Body.Close()
		return err
	}
	if s.ReadCloser = answer.Body; answer.Request != nil {
		s.base = strings.TrimSuffix(answer.Request.URL.String(), suffix)
	}
	return nil
}

func (s *httpSession) check(answer *http.Response) error {
	switch status := answer.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("the server answered %d: %s", status, s.creds.advice())
	case status == http.StatusNotFound:
		return errors.New("the server has no such repository, or hides it: check Url and the credentials")
	case status != http.StatusOK:
		return fmt.Errorf("the server answered %d %s: check Url, or try again later", status, http.StatusText(status))
	case !strings.HasPrefix(answer.Header.Get("Content-Type"), "application/x-git-upload-pack-"):
		return errors.New("the answer is not Git's smart protocol: make Url the address that you clone")
	}
	return nil
}
