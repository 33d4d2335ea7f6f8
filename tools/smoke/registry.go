package smoke

import (
	"cmp"
	"context"
	"fmt"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/cfn/template"
)

const typeNotFound = "TypeNotFoundException"

// deregisterLater has a template's types deregistered afterwards, having made sure
// that none is the user's. The example registers one version of each.
func (r *run) deregisterLater(ctx context.Context, body string) error {
	t, err := template.Parse([]byte(body))
	if err != nil {
		return err
	}
	client := cfn.NewFromConfig(r.env.AWS)
	for _, resource := range t.Resources {
		properties := resource.Body.Get("Properties")
		registered := registryType{
			client: client,
			name:   properties.Get("TypeName").Text,
			kind:   types.RegistryType(cmp.Or(properties.Get("Kind").Text, "RESOURCE")),
		}
		live, err := registered.isLive(ctx)
		if err != nil {
			return fmt.Errorf("look for the type %s: %w", registered.name, err)
		}
		if live {
			return fmt.Errorf("the type %s is already registered, and the clean-up would remove it: "+
				"deregister it, or leave out -package-bucket", registered.name)
		}
		r.deleteLater("the type "+registered.name, registered.deregister)
	}
	r.notes = append(r.notes, "Left in the account: the roles and policies of the Acme types, "+
		"CloudFormationRegistryResourceLogRole, and the parameters /cfn-registry/acme-*.")
	return nil
}

type registryType struct {
	client *cfn.Client
	name   string
	kind   types.RegistryType
}

func (t registryType) isLive(ctx context.Context) (bool, error) {
	out, err := t.client.DescribeType(ctx, &cfn.DescribeTypeInput{Type: t.kind, TypeName: &t.name})
	if err != nil {
		return false, awserr.Ignore(err, typeNotFound)
	}
	return out.DeprecatedStatus != types.DeprecatedStatusDeprecated, nil
}

func (t registryType) deregister(ctx context.Context) error {
	live, err := t.isLive(ctx)
	if err != nil || !live {
		return err
	}
	_, err = t.client.DeregisterType(ctx, &cfn.DeregisterTypeInput{Type: t.kind, TypeName: &t.name})
	return err
}
