package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/stackhand/stackhand/internal/source/fetch"
)

type httpRemote struct {
	client  *http.Client
	address *url.URL
	creds   *fetch.Credentials
}

type httpSession struct {
	httpRemote
	io.ReadCloser        // the body of the last response
	base          string // where the repository is, after redirects
}

func (r httpRemote) connect(ctx context.Context) (session, error) {
	s := &httpSession{httpRemote: r, ReadCloser: http.NoBody, base: strings.TrimSuffix(r.address.String(), "/")}
	if err := s.exchange(ctx, http.MethodGet, "/info/refs?service=git-upload-pack", nil); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *httpSession) send(ctx context.Context, request []byte) error {
	return s.exchange(ctx, http.MethodPost, "/git-upload-pack", request)
}

// exchange makes a request, whose response is then what the session reads.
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
	s.authorize(request)
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	if err := s.checkResponse(response); err != nil {
		_ = response.Body.Close()
		return err
	}
	s.ReadCloser = response.Body
	if response.Request != nil {
		s.base = strings.TrimSuffix(response.Request.URL.String(), suffix)
	}
	return nil
}

// authorize adds the credentials, unless a redirect has led to another host.
func (s *httpSession) authorize(request *http.Request) {
	if s.creds.Anonymous() || request.URL.Host != s.address.Host {
		return
	}
	if s.creds.BearerToken != "" {
		request.Header.Set("Authorization", "Bearer "+s.creds.BearerToken)
		return
	}
	request.Header.Set("Authorization", "Basic "+s.creds.BasicAuth())
}

func (s *httpSession) checkResponse(response *http.Response) error {
	status := response.StatusCode
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("the server answered %d: %s", status, s.creds.RefusalAdvice())
	case status == http.StatusNotFound:
		return errors.New("the server has no such repository, or hides it: check Url and the credentials")
	case status != http.StatusOK:
		return fmt.Errorf("the server answered %d %s: check Url, or try again later", status, http.StatusText(status))
	case !strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-git-upload-pack-"):
		return errors.New("the answer is not Git's smart protocol: make Url the address that you clone")
	}
	return nil
}
