package diff_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/live/diff"
)

const teamRoles = `
Transform: AWS::LanguageExtensions
Parameters:
  Teams: {Type: CommaDelimitedList, Default: "Red,Blue"}
Resources:
  Fn::ForEach::Teams:
    - Team
    - !Ref Teams
    - Role${Team}:
        Type: Custom::IamRole
        Properties:
          <iam>
          RoleName: !Sub team-${Team}
          <trust>
`

func requestsOf(result diff.Result) []string {
	var requests []string
	for _, report := range result.Reports() {
		requests = append(requests, report.Action+" "+report.LogicalID+report.Error)
	}
	return requests
}

func TestALoopIsExpandedForEachSidesParameters(t *testing.T) {
	inAccount(t, nil, func(a *account) {
		assert.Equal(t, []string{"Create RoleRed", "Create RoleBlue"}, requestsOf(a.diff(teamRoles, nil)))
		a.mustDeploy(teamRoles)
		assert.Empty(t, requestsOf(a.diff(teamRoles, nil)))
		changed := a.diff(teamRoles, map[string]string{"Teams": "Blue,Green"})
		assert.Equal(t, []string{"Create RoleGreen", "Delete RoleRed"}, requestsOf(changed))
	})
}

func TestWhatCannotBeExpandedIsNotedAndNotPreviewed(t *testing.T) {
	source := strings.Replace(teamRoles, "!Ref Teams", "!GetAZs ''", 1) + `
  Fn::Transform: {Name: AWS::Include, Parameters: {Location: s3://parts/more.yaml}}
  Included:
    Type: Custom::IamRole
    Properties:
      <iam>
      Fn::Transform: {Name: AWS::Include, Parameters: {Location: s3://parts/role.yaml}}
  Queue: {Type: AWS::SQS::Queue, DependsOn: Queue}
`
	inAccount(t, nil, func(a *account) {
		require.NoError(t, diff.Check(a.parse(source)))
		result := a.diff(source, nil)
		assert.Empty(t, requestsOf(result))
		notes := strings.Join(result[0].Notes, "\n")
		assert.Contains(t, notes, "the collection of Fn::ForEach::Teams is not known")
		assert.Contains(t, notes, "the resources that Fn::Transform makes are not known")
		assert.Contains(t, notes, "Included is not shown")
	})
}
