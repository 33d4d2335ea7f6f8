package plan

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func roleSubject(action, region string) Subject {
	return Subject{LogicalID: "Ci", Type: "Custom::IamRole", Account: "111122223333", Region: region, Action: action}
}

func TestReportsInJSONHaveNoNullAndNoBookkeeping(t *testing.T) {
	var recorder Recorder
	assert.NotNil(t, recorder.Reports())

	create := roleSubject("Create", "us-east-1")
	recorder.Add("first", create, Summary{
		Changes: []Change{Created("role ci"), Note("role ci", "tag owner", "", "v=1")},
		Err:     errors.New("out of time, in an invocation that another continues"),
	})
	recorder.Fail("second", roleSubject("Delete", "us-east-1"), "refused")
	recorder.Add("first", create, Summary{Changes: Compare("role ci", "Policy", "", "all", Widens, Admin)})

	encoded, err := json.Marshal(recorder.Reports())
	require.NoError(t, err)
	assert.JSONEq(t, `[
		{
			"LogicalResourceId": "Ci", "Type": "Custom::IamRole", "Account": "111122223333", "Region": "us-east-1",
			"Action": "Create", "Warnings": [], "Error": "",
			"Changes": [
				{"Thing": "role ci", "Field": "", "Before": "", "After": "exists", "Risks": []},
				{"Thing": "role ci", "Field": "Policy", "Before": "", "After": "all", "Risks": ["admin", "widens"]}
			]
		},
		{
			"LogicalResourceId": "Ci", "Type": "Custom::IamRole", "Account": "111122223333", "Region": "us-east-1",
			"Action": "Delete", "Changes": [], "Warnings": [], "Error": "refused"
		}
	]`, string(encoded))
}

func TestReportLines(t *testing.T) {
	made := NewReport(roleSubject("Create", "us-east-1"))
	made.Add(Summary{Changes: []Change{Created("role ci", Widens)}, Warnings: []string{"two\nlines", "two\nlines"}})
	joined := NewReport(roleSubject("Create", "eu-west-1"))
	joined.Add(Summary{Changes: []Change{Note("role ci", "tag owner", "", "v=1")}})
	failed := NewReport(Subject{Action: "Sync", Account: "444455556666", Region: "eu-west-1"})
	failed.Error = "\x1b[2Jrefused"

	assert.Equal(t, []string{
		"Create Ci (Custom::IamRole) in us-east-1",
		"  + role ci  [widens]",
		`  warning: two\nlines`,
		"Create Ci (Custom::IamRole) in eu-west-1",
		"  no change",
	}, Renderer{}.ReportLines([]Report{made, joined}))

	assert.Equal(t, []string{
		"Create Ci (Custom::IamRole) of 111122223333",
		"  ~ role ci",
		"      tag owner: (none) -> v=1",
		"Sync of 444455556666",
		`  error: \x1b[2Jrefused`,
	}, Renderer{Bookkeeping: true}.ReportLines([]Report{joined, failed}))
}
