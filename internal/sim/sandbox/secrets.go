package sandbox

import (
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
)

func init() {
	services["secretsmanager"] = jsonRPC{operations: []operation{op((*call).getSecretValue)}}
}

// PutSecret makes or changes a secret, and returns its ARN.
func (a *Account) PutSecret(region, name, value string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	arn := a.ARN("secretsmanager", region, "secret:"+name+"-AbCdEf")
	a.objects[secretPath(region, arn)] = object{body: []byte(value)}
	return arn
}

// secretPath files a secret among the objects, under a name that no bucket can have.
func secretPath(region, arn string) string { return region + " " + arn }

func (c *call) getSecretValue(in *secretsmanager.GetSecretValueInput) (*secretsmanager.GetSecretValueOutput, error) {
	secret, found := c.objects[secretPath(c.in.name, val(in.SecretId))]
	if !found {
		return nil, refuse(http.StatusBadRequest, "ResourceNotFoundException", "Secrets Manager can't find the specified secret.")
	}
	return &secretsmanager.GetSecretValueOutput{ARN: in.SecretId, SecretString: new(string(secret.body))}, nil
}
