package git

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

const (
	regionalService = `git-codecommit(-fips)?\.` + fetch.RegionPattern
	vpcEndpoint     = `vpce-[a-z0-9-]+\.` + regionalService + `\.vpce`
)

var codeCommitHost = props.NewFormat(
	`(`+regionalService+`|`+vpcEndpoint+`)\.amazonaws\.com(\.cn)?`, "a host of CodeCommit")

// signInToCodeCommit fills in creds for the function's role, as the AWS CLI's credential helper does.
func signInToCodeCommit(
	ctx context.Context, cfg aws.Config, address *url.URL, now time.Time, creds *fetch.Credentials,
) error {
	keys, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return fmt.Errorf("getting the function's credentials for CodeCommit: %w", err)
	}
	creds.Username = keys.AccessKeyID
	if keys.SessionToken != "" {
		creds.Username += "%" + keys.SessionToken
	}
	creds.Password = codeCommitPassword(keys.SecretAccessKey, address, now)
	creds.RequiredActions = "codecommit:GitPull, and kms:Decrypt on any customer managed key,"
	creds.Conceal(ctx)
	return nil
}

// codeCommitPassword is the time and a Signature Version 4 of the repository's address.
func codeCommitPassword(secretKey string, address *url.URL, now time.Time) string {
	timestamp := now.UTC().Format("20060102T150405")
	date := now.UTC().Format("20060102")
	region := fetch.RegionOf(address.Hostname())
	scope := []string{date, region, "codecommit", "aws4_request"}

	request := fmt.Sprintf("GIT\n%s\n\nhost:%s\n\nhost\n", strings.TrimSuffix(address.Path, "/"), address.Hostname())
	requestHash := sha256.Sum256([]byte(request))
	stringToSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", timestamp, strings.Join(scope, "/"), requestHash)

	signingKey := []byte("AWS4" + secretKey)
	for _, part := range scope {
		signingKey = hmacSHA256(signingKey, part)
	}
	return fmt.Sprintf("%sZ%x", timestamp, hmacSHA256(signingKey, stringToSign))
}

func hmacSHA256(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
