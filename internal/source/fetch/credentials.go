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

	// RefreshToken is a Docker config's identitytoken, which a registry exchanges for an access token.
	RefreshToken string `json:"-"`
	// RequiredActions lists what the function's role must allow, if the credentials come from that role.
	RequiredActions string `json:"-"`

	lacksDockerLogin bool // the secret is a Docker config with nothing for the repository
}

// LoadSecret fills in the credentials from Secrets Manager, and conceals them from the log.
func (c *Credentials) LoadSecret(ctx context.Context, cfg aws.Config, secretARN string) error {
	secret, err := getSecret(ctx, cfg, secretARN)
	if err != nil {
		return err
	}
	if err := c.decode(secret); err != nil || *c == (Credentials{}) {
		return unusableSecret(secretARN, "username, password, bearerToken, identity, known_hosts and ca.crt")
	}
	c.Conceal(ctx)
	return nil
}

// LoadRegistrySecret is LoadSecret for an OCI repository, given as host/path, whose secret may be a Docker config.
func (c *Credentials) LoadRegistrySecret(ctx context.Context, cfg aws.Config, secretARN, repository string) error {
	const keys = "username, password, bearerToken, ca.crt and .dockerconfigjson"
	secret, err := getSecret(ctx, cfg, secretARN)
	if err != nil {
		return err
	}
	if err := c.decode(secret); err != nil {
		return unusableSecret(secretARN, keys)
	}
	if c.Anonymous() {
		if err := c.decodeDockerConfig(secret, repository); err != nil {
			return fmt.Errorf("the secret %s cannot be used: %w", secretARN, err)
		}
	}
	if *c == (Credentials{}) {
		return unusableSecret(secretARN, keys)
	}
	c.Conceal(ctx)
	return nil
}

func getSecret(ctx context.Context, cfg aws.Config, secretARN string) ([]byte, error) {
	parsed, err := arn.Parse(secretARN)
	if err != nil {
		return nil, errors.New("SecretArn is not the ARN of a secret")
	}
	cfg.Region = parsed.Region
	client := secretsmanager.NewFromConfig(cfg)
	out, err := client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &secretARN})
	if awserr.Denied(err) {
		return nil, fmt.Errorf("reading the secret %s was denied: "+
			"add it to the provider's SourceSecretArns parameter, and check the policy of its KMS key: %w",
			secretARN, err)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the secret %s: %w", secretARN, err)
	}
	return slices.Concat(out.SecretBinary, []byte(aws.ToString(out.SecretString))), nil // only one is set
}

func (c *Credentials) decode(secret []byte) error {
	err := json.Unmarshal(secret, c)
	c.BearerToken = strings.TrimSpace(c.BearerToken)
	return err
}

// decodeDockerConfig leaves the credentials anonymous if no login covers the repository, which may be public.
func (c *Credentials) decodeDockerConfig(secret []byte, repository string) error {
	logins, err := dockerLogins(secret)
	if err != nil || logins == nil {
		return err
	}
	if login, found := chooseLogin(logins, repository); found {
		err = c.useDockerLogin(login)
	}
	c.lacksDockerLogin = c.Anonymous()
	return err
}

// unusableSecret stands for the decoder's error, which quotes the secret.
func unusableSecret(secretARN, keys string) error {
	return fmt.Errorf("the secret %s cannot be used: make it a JSON object of strings, with some of the keys %s",
		secretARN, keys)
}

// BasicAuth encodes the user name and password for HTTP's Basic scheme.
func (c *Credentials) BasicAuth() string {
	return base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password))
}

// Anonymous reports whether there is nothing to sign in with over HTTP.
func (c *Credentials) Anonymous() bool {
	return c.Username == "" && c.Password == "" && c.BearerToken == "" && c.RefreshToken == ""
}

// RefusalAdvice says what to do when a server refuses the credentials.
func (c *Credentials) RefusalAdvice() string {
	switch {
	case c.RequiredActions != "":
		return "it refused the function's role, which needs " + c.RequiredActions + " on the repository"
	case c.lacksDockerLogin:
		return "it needs credentials, and the secret's Docker config has none for it; " +
			"add the registry to auths (credential helpers are not run)"
	case c.Anonymous():
		return "it needs credentials; name a secret with username and password in SecretArn " +
			"(an access token goes in password)"
	case c.BearerToken != "":
		return "it refused the secret's credentials; most servers, GitHub, GitLab and Bitbucket among them, " +
			"want username and password in place of bearerToken, with the token in password"
	}
	return "it refused the secret's credentials; check that they are current and may read the repository"
}

// Conceal keeps the credentials out of the context's log.
func (c *Credentials) Conceal(ctx context.Context) {
	secrets := []string{c.Password, c.BearerToken, c.RefreshToken, c.Identity, c.KnownHosts, c.CACertificate}
	if c.Username != ECRUser {
		secrets = append(secrets, c.Username)
	}
	if c.Username != "" || c.Password != "" {
		secrets = append(secrets, c.BasicAuth())
	}
	logs.Conceal(ctx, secrets...)
}
