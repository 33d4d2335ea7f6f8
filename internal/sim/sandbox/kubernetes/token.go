package kubernetes

import (
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const (
	tokenPrefix     = "k8s-aws-v1."
	maxTokenLength  = 4096
	tokenLifetime   = 15 * time.Minute
	signatureLength = 64
	emptyBodyHash   = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
)

var stsHost = regexp.MustCompile(`^sts(-fips)?(\.[a-z0-9-]+)?\.amazonaws\.com(\.cn)?$`)

// token is a bearer token, which holds a presigned request to STS.
type token struct {
	url       *url.URL
	query     url.Values
	accessKey string
	region    string
}

func bearerToken(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// AccessKey is the key that a request's token claims to be signed with, or empty.
func AccessKey(r *http.Request) string {
	t, _ := parseToken(bearerToken(r))
	return t.accessKey
}

func parseToken(text string) (token, bool) {
	encoded, prefixed := strings.CutPrefix(text, tokenPrefix)
	if !prefixed || len(text) > maxTokenLength {
		return token{}, false
	}
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return token{}, false
	}
	address, err := url.Parse(string(decoded))
	if err != nil {
		return token{}, false
	}
	t := token{url: address, query: address.Query()}
	scope := strings.Split(t.query.Get("X-Amz-Credential"), "/") // key/date/region/...
	t.accessKey = scope[0]
	if len(scope) > 2 {
		t.region = scope[2]
	}
	return t, true
}

// verifyToken checks a token as the authenticator and STS do, and returns its caller.
func verifyToken(req *core.Request, text, clusterName string) (caller string, valid bool) {
	t, parsed := parseToken(text)
	if !parsed || !t.asksSTSForIdentity(req.Options.Partition) {
		return "", false
	}
	signedAt, err := time.Parse("20060102T150405Z", t.query.Get("X-Amz-Date"))
	if err != nil || req.Now.Sub(signedAt) > tokenLifetime || !t.signedFor(clusterName, signedAt) {
		return "", false
	}
	return req.PrincipalOf(t.accessKey), true
}

func (t token) asksSTSForIdentity(partition string) bool {
	isSTS := t.url.Scheme == "https" && stsHost.MatchString(t.url.Host) && t.url.Path == "/"
	inPartition := strings.HasSuffix(t.url.Host, ".cn") == (partition == "aws-cn")
	return isSTS && inPartition && t.query.Get("Action") == "GetCallerIdentity" && t.query.Get("X-Amz-Expires") != ""
}

// signedFor signs the request again, for this cluster, and compares the signatures.
func (t token) signedFor(clusterName string, signedAt time.Time) bool {
	unsigned := *t.url
	unsigned.RawQuery = url.Values{
		"Action":        t.query["Action"],
		"Version":       t.query["Version"],
		"X-Amz-Expires": t.query["X-Amz-Expires"],
	}.Encode()
	request := &http.Request{Method: http.MethodGet, URL: &unsigned, Header: http.Header{"X-K8s-Aws-Id": {clusterName}}}
	keys := aws.Credentials{
		AccessKeyID:     t.accessKey,
		SecretAccessKey: core.SecretKey,
		SessionToken:    t.query.Get("X-Amz-Security-Token"),
	}
	expected, _, err := v4.NewSigner().PresignHTTP(
		context.Background(), keys, request, emptyBodyHash, "sts", t.region, signedAt)
	if err != nil {
		return false
	}
	signature := t.query.Get("X-Amz-Signature")
	return len(signature) == signatureLength && strings.Contains(expected, "X-Amz-Signature="+signature)
}
