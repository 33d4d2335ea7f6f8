package fetch

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
)

// ECRUser is ECR's user name for everyone. It is not concealed, since messages need the word.
const ECRUser = "AWS"

// ErrCredentialsInURL follows a property's name in a message. It does not quote the URL, which holds a secret.
var ErrCredentialsInURL = errors.New(
	"holds credentials: take them out, and put them in the secret that SecretArn names")

// Credentials give access to a source. The JSON names are the keys of Flux's secrets.
type Credentials struct {
	Username      string `json:"username"`
	Password      string `json:"password"`
	BearerToken   string `json:"bearerToken"`
	Identity      string `json:"identity"`
	KnownHosts    string `json:"known_hosts"`
	CACertificate string `json:"ca.crt"`

	// RequiredActions lists what the function's role must allow, if the credentials come from that role.
	RequiredActions string `json:"-"`
}

// LoadSecret fills in the credentials from Secrets Manager, and conceals them from the log.
func (c *Credentials) LoadSecret(ctx context.Context, cfg aws.Config, secretARN string) error {
	parsed, err := arn.Parse(secretARN)
	if err != nil {
		return errors.New("SecretArn is not the ARN of a secret")
	}
	cfg.Region = parsed.Region
	client := secretsmanager.NewFromConfig(cfg)
	out, err := client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &secretARN})
	if awserr.Denied(err) {
		return fmt.Errorf("reading the secret %s was denied: add it to the provider's SourceSecretArns parameter, "+
			"and check the policy of its KMS key: %w", secretARN, err)
	}
	if err != nil {
		return fmt.Errorf("reading the secret %s: %w", secretARN, err)
	}

	value := slices.Concat(out.SecretBinary, []byte(aws.ToString(out.SecretString))) // only one is set
	err = json.Unmarshal(value, c)
	if err != nil || *c == (Credentials{}) {
		// The decoder's error is dropped because it quotes the secret.
		return fmt.Errorf("the secret %s cannot be used: make it a JSON object of strings, with some of the keys "+
			"username, password, bearerToken, identity, known_hosts and ca.crt", secretARN)
	}
	c.BearerToken = strings.TrimSpace(c.BearerToken)
	c.Conceal(ctx)
	return nil
}

// BasicAuth encodes the user name and password for HTTP's Basic scheme.
func (c *Credentials) BasicAuth() string {
	return base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password))
}

// Anonymous reports whether there is nothing to sign in with over HTTP.
func (c *Credentials) Anonymous() bool {
	return c.Username == "" && c.Password == "" && c.BearerToken == ""
}

// RefusalAdvice says what to do when a server refuses the credentials.
func (c *Credentials) RefusalAdvice() string {
	switch {
	case c.RequiredActions != "":
		return "it refused the function's role, which needs " + c.RequiredActions + " on the repository"
	case c.Anonymous():
		return "it needs credentials; name a secret with username and password, or bearerToken, in SecretArn"
	}
	return "it refused the secret's credentials; check that they are current and may read the repository"
}

// Conceal keeps the credentials out of the context's log.
func (c *Credentials) Conceal(ctx context.Context) {
	secrets := []string{c.Password, c.BearerToken, c.Identity, c.KnownHosts, c.CACertificate}
	if c.Username != ECRUser {
		secrets = append(secrets, c.Username)
	}
	if c.Username != "" || c.Password != "" {
		secrets = append(secrets, c.BasicAuth())
	}
	logs.Conceal(ctx, secrets...)
}
