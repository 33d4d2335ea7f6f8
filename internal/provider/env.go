package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/stackhand/stackhand/internal/retry"
)

// Env is all that a function takes from the world around it.
type Env struct {
	AWS    aws.Config
	Getenv func(string) string
	Log    io.Writer
	// Broken is why start-up failed. The function runs on, to say so in replies.
	Broken error
}

// LambdaEnv reads the environment that Lambda sets. It opens no file and makes
// no call: Lambda passes credentials in variables, so the SDK's search through
// profiles and the metadata service would only slow a cold start.
func LambdaEnv() Env {
	vars, err := config.NewEnvConfig()
	switch {
	case err != nil:
	case vars.Region == "":
		err = errors.New("AWS_REGION is not set")
	case !vars.Credentials.HasKeys():
		err = errors.New("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not set")
	}
	cfg := aws.Config{
		Region:        vars.Region,
		Credentials:   credentials.StaticCredentialsProvider{Value: vars.Credentials},
		ConfigSources: []any{vars},
		HTTPClient:    NewHTTPClient(),
		Retryer:       retry.NewRetryer,
	}
	if vars.BaseEndpoint != "" {
		cfg.BaseEndpoint = &vars.BaseEndpoint
	}
	return Env{AWS: cfg, Getenv: os.Getenv, Log: os.Stdout, Broken: err}
}

// NewHTTPClient returns a client on which no attempt waits without end.
func NewHTTPClient() *http.Client {
	return &http.Client{
		Timeout:       2 * time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
			TLSHandshakeTimeout:   5 * time.Second,
			ResponseHeaderTimeout: 20 * time.Second,
			IdleConnTimeout:       time.Minute,
			MaxIdleConnsPerHost:   32,
		},
	}
}

// InvokeSelf starts another invocation of the running function, and does not
// wait for it.
func (env Env) InvokeSelf(ctx context.Context, payload []byte) error {
	invocation, ok := lambdacontext.FromContext(ctx)
	if !ok {
		return errors.New("this is not running in Lambda")
	}
	_, err := lambda.NewFromConfig(env.AWS).Invoke(ctx, &lambda.InvokeInput{
		FunctionName:   &invocation.InvokedFunctionArn,
		InvocationType: lambdatypes.InvocationTypeEvent,
		Payload:        payload,
	})
	if err != nil {
		return fmt.Errorf("invoke %s: %w", invocation.InvokedFunctionArn, err)
	}
	return nil
}
