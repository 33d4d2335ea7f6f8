package kubernetes

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// forward passes a request on to a real API server. It remembers the answer for
// State and for the token webhook.
func (n store) forward(req *core.Request, backend http.RoundTripper, in *Input) (*object, error) {
	request := in.request.Clone(in.request.Context())
	request.URL.Path = in.apiPath
	request.RequestURI = ""
	request.Body = io.NopCloser(bytes.NewReader(in.body))
	if req.Admin {
		request.Header.Del("Authorization") // the backend has an administrator's token
	}

	req.Unlock() // the server calls the token webhook meanwhile
	body, err := send(backend, request)
	req.Lock()
	if err != nil {
		return nil, err
	}

	answer, err := parseObject(body)
	if in.Verb == "list" {
		return answer, err
	}
	if in.Verb == "delete" {
		delete(n, in.key())
	} else if answer.newerThan(n[in.key()]) { // answers may come back out of order
		n[in.key()] = answer
	}
	return answer, err
}

func send(backend http.RoundTripper, request *http.Request) ([]byte, error) {
	response, err := backend.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		var status struct{ Message string }
		_ = json.Unmarshal(body, &status)
		return nil, statusError(response.StatusCode, "%s", status.Message)
	}
	return body, nil
}

func (o *object) newerThan(other *object) bool {
	version, _ := strconv.Atoi(o.version())
	otherVersion, _ := strconv.Atoi(other.version())
	return version > otherVersion
}
