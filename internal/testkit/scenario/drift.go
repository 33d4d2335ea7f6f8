package scenario

import (
	"encoding/json"
	"fmt"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// CheckDrift sends CheckDrift to the function that serves the resource, in the resource's Region.
// The report is of all that function's records. Only those whose stacks are AtRest are checked.
func (r *Resource) CheckDrift() provider.DriftReport { return r.checkDrift(false) }

// RepairDrift is CheckDrift with Repair.
func (r *Resource) RepairDrift() provider.DriftReport { return r.checkDrift(true) }

func (r *Resource) checkDrift(repair bool) provider.DriftReport {
	r.w.T.Helper()
	function, _, _ := catalog.Serving(r.Type)
	event := JSON(fmt.Sprintf("{Action: CheckDrift, Repair: %t}", repair))
	result, err := r.w.Invoke(r.w.T.Context(), r.Stack.Region, rehearse.FunctionName(function.Name), event)
	require.NoError(r.w.T, err)
	var report provider.DriftReport
	require.NoError(r.w.T, json.Unmarshal(result, &report))
	return report
}
