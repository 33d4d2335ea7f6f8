package oci

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/source/fetch"
)

const (
	ipv4Host      = `dkr\.ecr(-fips)?\.` + fetch.RegionPattern + `\.amazonaws\.com(\.cn)?`
	dualStackHost = `dkr-ecr(-fips)?\.` + fetch.RegionPattern + `\.on\.(aws|amazonwebservices\.com\.cn)`
)

var ecrHost = props.NewFormat(`\d{12}\.(`+ipv4Host+`|`+dualStackHost+`)`, "a host of ECR")

// signInToECR fills in creds with a token for the function's role.
func signInToECR(ctx context.Context, cfg aws.Config, host string, creds *fetch.Credentials) error {
	cfg.Region = fetch.RegionOf(host)
	out, err := ecr.NewFromConfig(cfg).GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return fmt.Errorf("signing in to %s: %w", host, err)
	}
	for _, data := range out.AuthorizationData {
		token, err := base64.StdEncoding.DecodeString(aws.ToString(data.AuthorizationToken))
		if err != nil {
			continue
		}
		creds.Username, creds.Password, _ = strings.Cut(string(token), ":")
		creds.RequiredActions = "ecr:BatchGetImage, ecr:GetDownloadUrlForLayer and ecr:ListImages"
		creds.Conceal(ctx)
		return nil
	}
	return errors.New("ECR gave no token to sign in with: try again")
}
