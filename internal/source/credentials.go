package source

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/stackhand/stackhand/internal/base/logs"
)

// credentials has the keys of Flux's secrets.
type credentials struct {
	Username    string `json:"username"`
	Password    string `json:"password"`
	BearerToken string `json:"bearerToken"`
	Identity    string `json:"identity"`
	KnownHosts  string `json:"known_hosts"`
	Authority   string `json:"ca.crt"`

	actions string // that the function's role needs, when the credentials are its own
}

func inRegion(cfg aws.Config, region string) aws.Config {
	cfg.Region = region
	return cfg
}

func (c *credentials) fromSecret(ctx context.Context, cfg aws.Config, secret string) error {
	parsed, err := arn.Parse(secret)
	if err != nil {
		return errors.New("SecretArn is not the ARN of a secret")
	}
	out, err := secretsmanager.NewFromConfig(inRegion(cfg, parsed.Region)).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &secret})
	if awserr.Denied(err) {
		return fmt.Errorf("reading the secret %s was denied: add it to the provider's SourceSecretArns parameter, and check the policy of its KMS key: %w", secret, err)
	} else if err != nil {
		return fmt.Errorf("reading the secret %s: %w", secret, err)
	}
	// The decoder's error is dropped because it quotes the secret.
	if json.Unmarshal(append(out.SecretBinary, aws.ToString(out.SecretString)...), c) != nil || *c == (credentials{}) {
		return fmt.Errorf("the secret %s cannot be used: make it a JSON object of strings, with some of the keys username, password, bearerToken, identity, known_hosts and ca.crt", secret)
	}
	c.BearerToken = strings.TrimSpace(c.BearerToken)
	logs.Conceal(ctx, c.values()...)
	return nil
}

func (c *credentials) basic() string {
	return base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password))
}

func (c *credentials) anonymous() bool { return c.Username+c.Password+c.BearerToken == "" }

// advice is for a server's refusal of the credentials.
func (c *credentials) advice() string {
	switch {
	case c.actions != "":
		return "it refused the function's role, which needs " + c.actions + " on the repository"
	case c.anonymous():
		return "it needs credentials; name a secret with username and password, or bearerToken, in SecretArn"
	}
	return "it refused the secret's credentials; check that they are current and may read the repository"
}

func (c *credentials) values() []string {
	values := []string{c.Password, c.BearerToken, c.Identity, c.KnownHosts, c.Authority}
	if c.Username != ecrUser {
		values = append(values, c.Username)
	}
	if c.Username+c.Password != "" {
		values = append(values, c.basic())
	}
	return values
}

// scrubbed is an error whose text has been made safe.
type scrubbed struct {
	text  string
	cause error
}

func (s scrubbed) Error() string { return s.text }
func (s scrubbed) Unwrap() error { return s.cause }

func (c *credentials) scrub(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if request, ok := errors.AsType[*url.Error](err); ok {
		// Registries redirect to addresses whose query is a signature.
		if _, query, _ := strings.Cut(request.URL, "?"); query != "" {
			text = strings.ReplaceAll(text, "?"+query, "")
		}
	}
	if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
		text, err = text+": "+ended.Error(), errors.Join(err, ended)
	}
	own := logs.Start(ctx, io.Discard, slog.LevelError) // the caller's context may have no log
	logs.Conceal(own, c.values()...)
	return scrubbed{logs.Scrub(own, text), err}
}
