package stack

import (
	"fmt"
	"strings"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// MaxBody is the largest template that CloudFormation takes in a request, in bytes.
const MaxBody = 51200

// artifacts has, for each type, the properties that the package commands fill in.
var artifacts = map[string][]string{
	"AWS::ApiGateway::RestApi":                  {"BodyS3Location"},
	"AWS::AppSync::FunctionConfiguration":       resolverArtifacts,
	"AWS::AppSync::GraphQLSchema":               {"DefinitionS3Location"},
	"AWS::AppSync::Resolver":                    resolverArtifacts,
	"AWS::CloudFormation::Stack":                {"TemplateURL"},
	"AWS::ElasticBeanstalk::ApplicationVersion": {"SourceBundle"},
	"AWS::Lambda::Function":                     {"Code"},
	"AWS::Lambda::LayerVersion":                 {"Content"},
	"AWS::Serverless::Api":                      {"DefinitionUri"},
	"AWS::Serverless::Application":              {"Location"},
	"AWS::Serverless::Function":                 {"CodeUri"},
	"AWS::Serverless::HttpApi":                  {"DefinitionUri"},
	"AWS::Serverless::LayerVersion":             {"ContentUri"},
	"AWS::Serverless::StateMachine":             {"DefinitionUri"},
	"AWS::StepFunctions::StateMachine":          {"DefinitionS3Location"},
}

var resolverArtifacts = []string{
	"CodeS3Location", "RequestMappingTemplateS3Location", "ResponseMappingTemplateS3Location",
}

// CheckPackaged fails if a template refers to local files. One that cannot be read
// here is left for CloudFormation to judge.
func CheckPackaged(source []byte) error {
	t, err := template.Parse(source)
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	var local []string
	check := func(name string, v template.Value) {
		if v.Kind == template.Scalar && !strings.Contains(v.Text, "://") && !strings.HasPrefix(v.Text, "{{resolve:") {
			local = append(local, fmt.Sprintf("%s at line %d", name, v.Line))
		}
	}
	check("Globals.Function.CodeUri", t.Root.Get("Globals", "Function", "CodeUri"))
	for _, r := range t.Resources {
		for _, property := range artifacts[r.Type] {
			check(r.LogicalID+"."+property, r.Body.Get("Properties", property))
		}
	}
	t.Root.Walk("", func(_ string, v template.Value) {
		if v.Get("Name").Text == "AWS::Include" {
			check("AWS::Include", v.Get("Parameters", "Location"))
		}
	})
	if local != nil {
		return fmt.Errorf("the template still needs packaging: a local path is given for %s. "+
			"Publish the output of sam package or aws cloudformation package", strings.Join(local, ", "))
	}
	return nil
}
