package provider

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
)

const (
	deliveryLimit = time.Minute
	putTimeout    = 10 * time.Second
)

// deliver sends the reply to CloudFormation, if the event says where to.
func deliver(ctx context.Context, env awsenv.Env, e Event, r Reply) ([]byte, error) {
	body := r.encode()
	if e.ResponseURL == "" {
		return body, nil
	}
	if err := retry.For(ctx, deliveryLimit, func() error { return put(ctx, env, e.ResponseURL, body) }); err != nil {
		err = fmt.Errorf("could not deliver the %s reply: %w. A function in a VPC needs a route to S3", r.Status, err)
		if r.Reason != "" {
			err = fmt.Errorf("%w. The reply was: %s", err, r.Reason)
		}
		logs.From(ctx).Error("no reply delivered", "error", err)
		return nil, err
	}
	return body, nil
}

// put makes one attempt. The URL is signed without a Content-Type, so it sends
// none. Whoever has the URL's query can answer for us, so no error quotes it.
func put(ctx context.Context, env awsenv.Env, address string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, putTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, address, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" {
		return errors.New("the event's ResponseURL is not a URL")
	}
	response, err := env.AWS.HTTPClient.Do(request)
	if err != nil {
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
		return retry.Againf("PUT to %s: %w", request.URL.Host, err)
	}
	_ = response.Body.Close()

	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	err = fmt.Errorf("PUT to %s: HTTP %d", request.URL.Host, status)
	// S3 reports a slow upload as a 400, so that may pass as well.
	passing := []int{http.StatusTooManyRequests, http.StatusRequestTimeout, http.StatusBadRequest}
	if status >= 500 || slices.Contains(passing, status) {
		return retry.Again(err)
	}
	return err
}
