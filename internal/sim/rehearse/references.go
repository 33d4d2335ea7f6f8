package rehearse

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// ownAccountOnly are the properties whose roles and policies IAM takes only from the stack's own account.
var ownAccountOnly = []string{
	"ExecutionRoleArn", "LogRoleArn", "ServiceRoleArn", "PermissionsBoundary", "ManagedPolicyArns",
}

// checkAccounts refuses a role or a policy for which there can be no stand-in, since AWS would refuse it too.
func checkAccounts(stack arn.ARN, properties template.Value) error {
	for _, property := range ownAccountOnly {
		for _, reference := range properties.Get(property).Texts() {
			named, err := arn.Parse(strings.TrimSpace(reference))
			if err != nil {
				continue
			}
			if named.Partition != stack.Partition {
				return fmt.Errorf("%s names %s, but %s is in the partition %s. To rehearse in %s, give --regions",
					property, named, stack.Region, stack.Partition, named.Partition)
			}
			if named.AccountID != stack.AccountID && named.AccountID != "aws" {
				return fmt.Errorf("%s names %s, but the stack is in account %s, and IAM takes none from another. "+
					"To rehearse in that one, give --account %s", property, named, stack.AccountID, named.AccountID)
			}
		}
	}
	return nil
}

// entityKey names a role or a policy as IAM tells them apart.
func entityKey(kind, name string) string { return kind + " " + strings.ToLower(name) }

// madeEntity is the entityKey of what a resource makes, or empty. What it adopts may as well be a stand-in.
func madeEntity(resourceType string, properties template.Value) string {
	if strings.EqualFold(trimmed(properties, "Adopt"), "true") {
		return ""
	}
	switch resourceType {
	case "Custom::IamRole":
		return entityKey("role", trimmed(properties, "RoleName"))
	case "Custom::IamManagedPolicy":
		return entityKey("policy", trimmed(properties, "ManagedPolicyName"))
	}
	return ""
}

// foreseen is one of Stackhand's resources, as far as it can be resolved before anything is deployed.
type foreseen struct {
	template.Resource
	properties template.Value
}

// foresee lists the resources that will get requests. It passes over errors, which the deployment meets and reports.
func foresee(scope template.Scope) []foreseen {
	scope.Attribute = nil
	scope.Noted = nil
	var resources []foreseen
	for _, r := range scope.Template.Resources {
		if !isStackhandType(r.Type) {
			continue
		}
		wanted, _ := scope.Condition(r.Body.Get("Condition"))
		properties, err := scope.Resolve(r.Body.Get("Properties"))
		if !wanted || err != nil {
			continue
		}
		if fit := fitStandIns(scope.Stack, r, properties); fit.obstacle == "" {
			resources = append(resources, foreseen{Resource: r, properties: fit.properties})
		}
	}
	return resources
}

// entityMakers has the logical id of the resource that makes each role and policy, by entityKey.
func entityMakers(scope template.Scope) map[string]string {
	makers := map[string]string{}
	for _, r := range foresee(scope) {
		if key := madeEntity(r.Type, r.properties); key != "" {
			makers[key] = r.LogicalID
		}
	}
	return makers
}

// leaveToMaker reports whether the template itself makes a role or a policy, which a stand-in would be in the way of.
// The resource that is being seeded then goes after the others of its wave.
func (s *seeder) leaveToMaker(kind, name string) bool {
	maker, made := s.makers[entityKey(kind, name)]
	if made {
		s.needs = append(s.needs, maker)
	}
	return made
}
