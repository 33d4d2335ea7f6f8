package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/retry"
)

const (
	requestTimeout = 30 * time.Second
	// maxUnanswered bounds the attempts against an endpoint that does not answer.
	maxUnanswered = 3
	maxResponse   = 16 << 20
)

// StatusError is a refusal by the Kubernetes API.
type StatusError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *StatusError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.Code, e.Message) }

func hasStatus(err error, code int) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.Code == code
}

// Forbidden reports whether the cluster knew the caller, and refused it.
func Forbidden(err error) bool { return hasStatus(err, http.StatusForbidden) }

// Denied reports whether the cluster refused the caller, whom it may not even know.
func Denied(err error) bool { return Forbidden(err) || hasStatus(err, http.StatusUnauthorized) }

// token proves the caller's identity: a presigned request that the cluster
// replays to STS. It takes no call to make, so each request has a new one.
func (c *Cluster) token(ctx context.Context) (string, error) {
	presigner := sts.NewPresignClient(sts.NewFromConfig(c.AWS, func(o *sts.Options) {
		o.BaseEndpoint = nil // the cluster accepts only STS's own host names
		o.APIOptions = append(o.APIOptions,
			smithyhttp.SetHeaderValue("x-k8s-aws-id", c.Name),
			smithyhttp.SetHeaderValue("X-Amz-Expires", "60"),
		)
	}))
	request, err := presigner.PresignGetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", fmt.Errorf("sign a token: %w", err)
	}
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(request.URL)), nil
}

func (c *Cluster) client() (*http.Client, error) {
	if c.http != nil {
		return c.http, nil
	}
	if c.description.Endpoint == nil || c.description.CertificateAuthority == nil {
		return nil, fmt.Errorf("it is %s and has no endpoint yet. Make this resource depend on the cluster",
			c.description.Status)
	}
	client := awsenv.NewHTTPClient()
	client.Timeout = requestTimeout
	if c.env.Transport != nil {
		client.Transport = c.env.Transport
	} else {
		pem, _ := base64.StdEncoding.DecodeString(aws.ToString(c.description.CertificateAuthority.Data))
		authority := x509.NewCertPool()
		if !authority.AppendCertsFromPEM(pem) {
			return nil, errors.New("EKS gives no readable certificate authority for it")
		}
		client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: authority, MinVersion: tls.VersionTLS12}
	}
	c.http = client
	return client, nil
}

// request makes one call to the Kubernetes API, and retries what may pass. in and out may be nil.
func (c *Cluster) request(ctx context.Context, method, path string, in, out any) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	start := time.Now()
	unanswered := 0
	return retry.For(ctx, time.Minute, func() error {
		err := c.attempt(ctx, client, method, path, in, out)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if status, answered := errors.AsType[*StatusError](err); answered {
			return c.explainStatus(ctx, status, time.Since(start))
		}
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return fmt.Errorf("its endpoint's certificate is not signed by the cluster's authority, so no token was sent. "+
				"Look for a proxy in between: %w", err)
		}
		unanswered++
		if unanswered < maxUnanswered && time.Since(start) < requestTimeout {
			return retry.Again(err)
		}
		return fmt.Errorf("its endpoint cannot be reached: %w. %s", err, c.networkAdvice())
	})
}

// explainStatus marks a refusal that may pass with retry.Again, and adds advice to one of access.
func (c *Cluster) explainStatus(ctx context.Context, status *StatusError, elapsed time.Duration) error {
	denied := status.Code == http.StatusUnauthorized || status.Code == http.StatusForbidden
	switch {
	case status.Code == http.StatusTooManyRequests, status.Code >= http.StatusInternalServerError:
		return retry.Again(status)
	case !denied:
		return status
	case c.env.PreviewsFor != "":
		return fmt.Errorf("%w. To let you read it, have an administrator of the cluster run: "+
			"stackhand grant --read-only --cluster %s --region %s --role-arn YOUR_ROLE", status, c.Name, c.AWS.Region)
	case c.CallerIsPerson:
		return fmt.Errorf("%w. Use the AWS credentials of an administrator of the cluster", status)
	case elapsed < c.Lag(): // a new access entry takes some seconds
		return retry.Again(status)
	}
	caller, _ := c.Caller(ctx)
	return fmt.Errorf("%w. Have an administrator of the cluster run: "+
		"stackhand grant --cluster %s --region %s --role-arn %s", status, c.Name, c.AWS.Region, cmp.Or(caller, "ROLE"))
}

func (c *Cluster) networkAdvice() string {
	if c.CallerIsPerson {
		return "Run the command from a network that can reach port 443 of the cluster"
	}
	const inVPC = "install Stackhand with VpcSubnetIds in the cluster's VPC, " +
		"and let its VpcSecurityGroupIds reach port 443 of the cluster"
	if vpc := c.description.ResourcesVpcConfig; vpc != nil && !vpc.EndpointPublicAccess {
		return "The endpoint is private: " + inVPC
	}
	return "If its public access is limited to certain addresses, " + inVPC
}

func (c *Cluster) attempt(ctx context.Context, client *http.Client, method, path string, in, out any) error {
	request, err := c.newRequest(ctx, method, path, in)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponse))
	if err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		status := &StatusError{Message: http.StatusText(response.StatusCode)}
		_ = json.Unmarshal(body, status) // a proxy's answer is not JSON
		status.Code = response.StatusCode
		return status
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(body, out)
}

func (c *Cluster) newRequest(ctx context.Context, method, path string, in any) (*http.Request, error) {
	token, err := c.token(ctx)
	if err != nil {
		return nil, err
	}
	var body []byte
	if in != nil {
		body, err = json.Marshal(in)
		if err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, *c.description.Endpoint+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	contentType := "application/json"
	if method == http.MethodPatch {
		contentType = "application/apply-patch+yaml"
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + token},
		"Accept":        {"application/json"},
		"Content-Type":  {contentType},
		"User-Agent":    {"stackhand"},
	}
	return request, nil
}

// Apply creates or updates an object by server-side apply, and decodes the result into out.
func (c *Cluster) Apply(ctx context.Context, path string, object, out any) error {
	return c.request(ctx, http.MethodPatch, path+"?fieldManager=stackhand&force=true", object, out)
}
