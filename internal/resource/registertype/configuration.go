package registertype

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/logs"
)

// configure sets the type's configuration, if one is declared and it differs.
func (r *registrar) configure(ctx context.Context, typeARN string) error {
	if r.want.Configuration == nil {
		return nil
	}
	var alias *string
	if r.want.Kind == types.RegistryTypeResource {
		alias = new("default")
	}
	found, err := r.cfn.BatchDescribeTypeConfigurations(ctx, &cfn.BatchDescribeTypeConfigurationsInput{
		TypeConfigurationIdentifiers: []types.TypeConfigurationIdentifier{{TypeArn: &typeARN, TypeConfigurationAlias: alias}},
	})
	if awserr.Ignore(err, "TypeConfigurationNotFoundException") != nil {
		return fmt.Errorf("read the configuration of %s: %w", r.want.TypeName, err)
	}
	if err == nil && len(found.TypeConfigurations) > 0 && sameJSON(aws.ToString(found.TypeConfigurations[0].Configuration), r.want.Configuration) {
		return nil
	}

	logs.Conceal(ctx, stringValues(r.want.Configuration)...)
	_, err = r.cfn.SetTypeConfiguration(ctx, &cfn.SetTypeConfigurationInput{
		TypeArn: &typeARN, ConfigurationAlias: alias, Configuration: new(string(r.want.Configuration)),
	})
	if err != nil {
		return fmt.Errorf("set the Configuration of %s: %w", r.want.TypeName, err)
	}
	logs.From(ctx).Info("set the type's configuration", "type", r.want.TypeName)
	return nil
}

func sameJSON(a string, b json.RawMessage) bool {
	return reflect.DeepEqual(tree([]byte(a)), tree(b))
}

func tree(raw []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // what does not parse is nil, and equals no configuration
	return value
}

// stringValues is the text of a JSON value and all the strings in it but keys.
func stringValues(raw json.RawMessage) []string {
	values := []string{string(raw)}
	var walk func(any)
	walk = func(node any) {
		switch node := node.(type) {
		case string:
			values = append(values, node)
		case []any:
			for _, item := range node {
				walk(item)
			}
		case map[string]any:
			for _, member := range node {
				walk(member)
			}
		}
	}
	walk(tree(raw))
	return values
}
