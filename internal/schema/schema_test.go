package schema_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/schema"
)

// inLongForm reads a template with each short-form tag written out as its function.
func inLongForm(t *testing.T, text string) any {
	t.Helper()
	parsed, err := template.Parse([]byte(text))
	require.NoError(t, err)
	return asJSON(parsed.Root.JSON())
}

// asAnEditorReads drops each tag and keeps its value, as yaml-language-server does.
func asAnEditorReads(t *testing.T, text string) any {
	t.Helper()
	var document yaml.Node
	require.NoError(t, yaml.Unmarshal([]byte(text), &document))
	dropTags(&document)
	var decoded any
	require.NoError(t, document.Decode(&decoded))
	return asJSON(decoded)
}

func dropTags(node *yaml.Node) {
	isShortForm := strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!")
	if isShortForm || node.Tag == "!!timestamp" {
		node.Tag = ""
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		dropTags(child)
	}
}

func assertAccepted(t *testing.T, text, where string) {
	t.Helper()
	assert.NoError(t, withTags().Validate(asAnEditorReads(t, text)), where)
	assert.NoError(t, withTags().Validate(inLongForm(t, text)), where)
	assert.NoError(t, noTags().Validate(inLongForm(t, text)), where)
}

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func TestEveryExampleIsAccepted(t *testing.T) {
	texts := map[string]string{}
	for path, content := range filesIn(t, ".yaml", "templates", "tools/smoke", "test/compat/testdata/templates") {
		texts[path] = string(content)
	}
	for path, content := range filesIn(t, ".md", "docs") {
		for i, block := range yamlBlock.FindAllStringSubmatch(string(content), -1) {
			texts[fmt.Sprint(path, "-", i+1)] = block[1]
		}
	}
	var all strings.Builder
	for where, text := range texts {
		if strings.Contains("\n"+text, "\nResources:") {
			assertAccepted(t, text, where)
			all.WriteString(text)
		}
	}
	for _, kind := range catalog.Types() {
		assert.True(t, strings.Contains(all.String(), kind.Serves()), "no example has a %s", kind.Serves())
	}
}

func TestEveryValidEventIsAccepted(t *testing.T) {
	for _, kind := range catalog.Types() {
		for path, properties := range propertiesOfEvents(t, kind) {
			assert.NoError(t, withTags().Validate(templateOf(kind.Serves(), properties)), path)
			assert.NoError(t, noTags().Validate(templateOf(kind.Serves(), properties)), path)
		}
	}
}

func mapping(properties string) string {
	return "Resources:\n  Access:\n    Type: Custom::AwsAuthMapping\n    Properties: " + properties
}

func TestAComputedValueMayStandAnywhere(t *testing.T) {
	const start = "{ServiceToken: t, ClusterName: c, "
	places := []string{
		"%s",
		"{ServiceToken: t, Accounts: [], ClusterName: %s }",
		start + "Accounts: [], Adopt: %s }",
		start + "Accounts: [], ServiceTimeout: %s }",
		start + "Mappings: %s }",
		start + "Mappings: [ %s ]}",
		start + "Mappings: [{PermissionSetName: Admin, Arn: %s }]}",
		start + "Mappings: [{PermissionSetName: Admin, AccessPolicies: [{PolicyArn: View, AccessScope: %s }]}]}",
	}
	values := []string{
		"!Ref AWS::NoValue", "!GetAtt Role.Arn", "!GetAtt [Role, Arn]", "!ImportValue network:role-arn",
		"!ImportValue {'Fn::Sub': '${Stack}-role'}", "!Sub 'arn:${AWS::Partition}:iam::aws:policy/x'",
		"!Sub ['${A}', {A: b}]", "!If [Wanted, {Arn: x}, !Ref AWS::NoValue ]", "!Join ['', [a, b]]",
		"!Select [0, !Split [',', !Ref List ]]", "!FindInMap [Map, a, b, {DefaultValue: c}]",
		"!Transform {Name: 'AWS::Include', Parameters: {Location: 's3://b/k'}}", "!Rain::Include parts/part.yaml",
		"{Ref: Name}", "{'Fn::Newer': {With: arguments}}", "'{{resolve:ssm:/team/role}}'",
	}
	for _, place := range places {
		for _, value := range values {
			text := mapping(fmt.Sprintf(place, value))
			assertAccepted(t, text, text)
		}
	}
}

func TestMistakesAreRefused(t *testing.T) {
	const start = "{ServiceToken: !ImportValue stackhand-eks , ClusterName: !Ref Cluster , "
	for mistake, properties := range map[string]string{
		"Mapings":      start + "Accounts: [], Mapings: []}",
		"Grups":        start + "Mappings: [{Arn: !Ref A }, {Arn: !Ref B , Grups: [a]}]}",
		"ClusterName":  "{ServiceToken: t, Accounts: []}",
		"ServiceToken": "{ClusterName: c, Accounts: []}",
		"Accounts":     start + "Adopt: true}",
		"iam::123:":    start + "Mappings: [{Arn: 'arn:aws:iam::123:role/Short'}]}",
		"maximum":      start + "Accounts: [], ServiceTimeout: 3601}",
	} {
		assert.ErrorContains(t, withTags().Validate(asAnEditorReads(t, mapping(properties))), mistake)
	}
}

func TestOnlyWithoutTagsIsAWrongWordRefused(t *testing.T) {
	text := mapping("{ServiceToken: t, ClusterName: c, Accounts: [], Adopt: ture}")
	assert.NoError(t, withTags().Validate(asAnEditorReads(t, text)), "it may have been !Ref ture")
	assert.ErrorContains(t, noTags().Validate(asAnEditorReads(t, text)), "Adopt")
}

func TestResourcesInLoopsAreChecked(t *testing.T) {
	const loops = `
Transform: AWS::LanguageExtensions
Resources:
  Fn::ForEach::Teams:
    - Team
    - [Red, Blue]
    - Fn::ForEach::Stages:
        - Stage
        - !Ref Stages
        - Policies${Team}${Stage}:
            Type: Custom::IamPolicyAttachments
            Properties:
              ServiceToken: !ImportValue stackhand-iam
              RoleName: !Sub ${Team}-${Stage}
              ManagedPolicyArns: []
`
	assertAccepted(t, loops, "loops")
	misspelt := strings.Replace(loops, "RoleName", "RollName", 1)
	assert.ErrorContains(t, withTags().Validate(asAnEditorReads(t, misspelt)), "RollName")
}

func TestAnythingElseIsAccepted(t *testing.T) {
	for _, text := range []string{
		"[a, list]",
		"Resources: 3",
		"Resources: {A: null, B: text, C: {Properties: {Any: 1}}, D: {Type: [odd]}, 'Fn::ForEach::E': odd}",
		"Resources: {A: {Type: 'Custom::Other', Properties: {Any: 1}}, B: {Type: 'AWS::IAM::Role'}}",
		"Resources: {A: {Type: 'Custom::IamRole', 'Fn::Transform': {Name: Macro}}}",
		"Metadata: {A: {Type: 'Custom::IamRole'}}",
	} {
		assert.NoError(t, noTags().Validate(asAnEditorReads(t, text)), text)
	}
}

func TestEveryPropertyHasADescriptionAndEveryFormatAnExample(t *testing.T) {
	for _, kind := range catalog.Types() {
		assert.NotEmpty(t, kind.Summary(), kind.Serves())
		walk(kind.Shape(), func(shape *props.Shape) {
			for _, m := range shape.Members {
				assert.NotEmpty(t, m.Doc, "%s of %s", m.Name, kind.Serves())
			}
			for _, f := range shape.Formats {
				assert.True(t, f.Matches(f.Example()), "%q is not %s", f.Example(), f.Description())
				assert.NotRegexp(t, `.\(\?[a-zA-Z]|\\[pPAzQ]|\[\[:`, f.Pattern(), "JavaScript reads it differently")
			}
		})
	}
}

func TestADescriptionNamesThePagesThatItLinksTo(t *testing.T) {
	definitions := schema.ForTemplates(catalog.Types(), schema.Options{}).Definitions
	assert.Equal(t,
		"Permit the changes listed under Lockouts (docs/aws-auth-mapping.md).\n\nValue: false (default) or true.",
		definitions["AwsAuthMapping"].Properties["AllowLockout"].Description)
	assert.Contains(t, definitions["StackSync"].Properties["Source"].Markdown,
		"Required. `Git`, `S3` or `Oci`; see Sources and credentials (docs/stack-sync-sources.md).")
}
