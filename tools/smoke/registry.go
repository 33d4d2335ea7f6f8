package smoke

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stackhand/stackhand/internal/base/awserr"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

const typeNotFound = "TypeNotFoundException"

// noteTypes has a template's types deregistered afterwards, having made sure
// that none is the user's. The example registers one version of each.
func (r *run) noteTypes(ctx context.Context, body string) error {
	t, err := template.Parse([]byte(body))
	if err != nil {
		return err
	}
	client := cfn.NewFromConfig(r.env.AWS)
	for _, resource := range t.Resources {
		name := resource.Body.Get("Properties", "TypeName").Text
		kind := types.RegistryType(cmp.Or(resource.Body.Get("Properties", "Kind").Text, "RESOURCE"))
		live := func(ctx context.Context) (bool, error) {
			out, err := client.DescribeType(ctx, &cfn.DescribeTypeInput{Type: kind, TypeName: &name})
			return err == nil && out.DeprecatedStatus != types.DeprecatedStatusDeprecated, awserr.Ignore(err, typeNotFound)
		}
		if found, err := live(ctx); err != nil {
			return fmt.Errorf("look for the type %s: %w", name, err)
		} else if found {
			return fmt.Errorf("the type %s is already registered, and the clean-up would remove it: deregister it, or leave out -package-bucket", name)
		}
		r.note("the type "+name, func(ctx context.Context) error {
			found, err := live(ctx)
			if found {
				_, err = client.DeregisterType(ctx, &cfn.DeregisterTypeInput{Type: kind, TypeName: &name})
			}
			return err
		})
	}
	r.notes = append(r.notes, "Left in the account: the roles and policies of the Acme types, CloudFormationRegistryResourceLogRole, and the parameters /cfn-registry/acme-*.")
	return nil
}
