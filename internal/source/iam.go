package source

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/props"
)

var (
	codeCommitHost = props.NewFormat(`git-codecommit(-fips)?\.[a-z]{2}(-[a-z]+)+-\d+\.amazonaws\.com(\.cn)?`, "a host of CodeCommit")
	ecrHost        = props.NewFormat(`\d{12}\.dkr\.ecr(-fips)?\.[a-z]{2}(-[a-z]+)+-\d+\.amazonaws\.com(\.cn)?`, "a host of ECR")
)

// ecrUser is the same for everyone, and a word that messages need.
const ecrUser = "AWS"

// fromCodeCommit signs a password as the AWS CLI's credential helper does.
func (c *credentials) fromCodeCommit(ctx context.Context, cfg aws.Config, u *url.URL, now time.Time) error {
	keys, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return fmt.Errorf("getting the function's credentials for CodeCommit: %w", err)
	}
	stamp := now.UTC().Format("20060102T150405")
	scope := []string{stamp[:8], strings.Split(u.Hostname(), ".")[1], "codecommit", "aws4_request"}
	request := sha256.Sum256(fmt.Appendf(nil, "GIT\n%s\n\nhost:%s\n\nhost\n", strings.TrimSuffix(u.Path, "/"), u.Hostname()))
	signature := []byte("AWS4" + keys.SecretAccessKey)
	for _, part := range append(scope, fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", stamp, strings.Join(scope, "/"), request)) {
		mac := hmac.New(sha256.New, signature)
		mac.Write([]byte(part))
		signature = mac.Sum(nil)
	}
	c.Username, c.Password = keys.AccessKeyID, fmt.Sprintf("%sZ%x", stamp, signature)
	c.actions = "codecommit:GitPull"
	if keys.SessionToken != "" {
		c.Username += "%" + keys.SessionToken
	}
	logs.Conceal(ctx, c.values()...)
	return nil
}

func (c *credentials) fromECR(ctx context.Context, cfg aws.Config, host string) error {
	out, err := ecr.NewFromConfig(inRegion(cfg, strings.Split(host, ".")[3])).GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return fmt.Errorf("signing in to %s: %w", host, err)
	}
	for _, data := range out.AuthorizationData {
		if token, err := base64.StdEncoding.DecodeString(aws.ToString(data.AuthorizationToken)); err == nil {
			c.Username, c.Password, _ = strings.Cut(string(token), ":")
			c.actions = "ecr:BatchGetImage, ecr:GetDownloadUrlForLayer and ecr:ListImages"
			logs.Conceal(ctx, c.values()...)
			return nil
		}
	}
	return errors.New("ECR gave no token to sign in with: try again")
}
