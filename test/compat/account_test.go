// Package compat holds today's code to what the first release stored in users'
// accounts and offered to them. It knows the product only from outside: through
// requests, AWS's and Kubernetes' APIs, and the command. See testdata/README.md.
package compat

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// The seven types.
const (
	roleType        = "Custom::IamRole"
	policyType      = "Custom::IamManagedPolicy"
	attachmentsType = "Custom::IamPolicyAttachments"
	registryType    = "Custom::RegisterType"
	mappingType     = "Custom::AwsAuthMapping"
	migrationType   = "Custom::AccessEntryMigration"
	syncType        = "Custom::StackSync"
)

// iamPrefix begins the ARNs of the account's roles and policies. In properties, "A:" stands for it.
const iamPrefix = "arn:aws:iam::" + sandbox.AccountID + ":"

// account is a sandbox account whose stack ids and request ids do not depend on
// the sandbox, since much of what is stored is derived from them.
type account struct {
	*scenario.World
	// cluster and sync are nil until a history or a sample needs them.
	cluster *scenario.Cluster
	sync    *scenario.Sync

	resources map[string]*resource // by address
	requests  int
}

func inNewAccount(t *testing.T, test func(*account)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		test(&account{World: w, resources: map[string]*resource{}})
	})
}

// resource is a custom resource, as CloudFormation knows it.
type resource struct {
	*scenario.Resource
	account *account
	// previous has the properties from before the last Update.
	previous json.RawMessage
	// failed says that the last request failed.
	failed bool
}

// declare adds a resource at an address such as "stack/LogicalId@region".
func (a *account) declare(resourceType, address string) *resource {
	r := &resource{Resource: a.Resource(resourceType, address), account: a}
	stack := "stack/" + r.Stack.Name + "/6f1c2a40-c1d2-11f1-8a3e-0affe5c0ffee"
	r.Stack.ID = a.ARN("cloudformation", r.Stack.Region, stack)
	a.resources[address] = r
	return r
}

// at returns the resource at an address.
func (a *account) at(address string) *resource {
	a.T.Helper()
	require.Contains(a.T, a.resources, address)
	return a.resources[address]
}

func (r *resource) create(properties string) scenario.Reply {
	return r.send(r.Event("Create", expand(properties)))
}

func (r *resource) update(properties string) scenario.Reply {
	r.previous = r.Properties
	return r.send(r.Event("Update", expand(properties)))
}

// repeat sends an Update that changes no property.
func (r *resource) repeat() scenario.Reply {
	return r.send(r.Event("Update", string(r.Properties)))
}

// change sends an Update in whose properties one text is replaced by another.
func (r *resource) change(from, to string) scenario.Reply {
	r.account.T.Helper()
	require.Contains(r.account.T, string(r.Properties), from)
	return r.update(strings.ReplaceAll(string(r.Properties), from, to))
}

// rollBack sends the Update that reverses the last one, while the stack is rolling back.
func (r *resource) rollBack() scenario.Reply {
	e := r.Event("Update", string(r.previous))
	r.StackIs("UPDATE_ROLLBACK_IN_PROGRESS")
	r.previous = r.Properties
	return r.send(e)
}

func (r *resource) delete() scenario.Reply { return r.send(r.Event("Delete", "")) }

func (r *resource) send(e provider.Event) scenario.Reply {
	a := r.account
	a.requests++
	e.RequestID = fmt.Sprintf("%08d-c1d2-41f1-8a3e-0affe5c0ffee", a.requests)
	e.ResponseURL = a.ReplyURL(r.Stack.Region, e.StackID, e.LogicalResourceID, e.RequestID)
	reply := r.Deliver(e)
	r.failed = reply.Status != provider.Success
	a.Idle()
	return reply
}

func expand(text string) string { return strings.ReplaceAll(text, "A:", iamPrefix) }

// refusing runs do while the functions are denied the actions.
func (a *account) refusing(actions []string, do func()) {
	a.refusingIf(func(action string) bool { return slices.Contains(actions, action) }, do)
}

// cutOffAt runs do, and denies the first call of an action and every call after it.
func (a *account) cutOffAt(first string, do func()) {
	var cut atomic.Bool
	a.refusingIf(func(action string) bool {
		if action == first {
			cut.Store(true)
		}
		return cut.Load()
	}, do)
}

// cutOffAfter is cutOffAt, but lets that first call through.
func (a *account) cutOffAfter(last string, do func()) {
	var cut atomic.Bool
	a.refusingIf(func(action string) bool {
		if action == last {
			return cut.Swap(true)
		}
		return cut.Load()
	}, do)
}

func (a *account) refusingIf(refused func(action string) bool, do func()) {
	a.Intercept(func(c sandbox.Call) sandbox.Fault {
		if c.Action != sandbox.ReplyAction && refused(c.Action) {
			return sandbox.Fault{Refuse: sandbox.Denied(c)}
		}
		return sandbox.Fault{}
	})
	defer a.Intercept(nil)
	do()
}
