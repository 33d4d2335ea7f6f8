package awsauthmapping

import (
	"fmt"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

// This file builds the values that the planners' tables are made of.

const (
	testAccount = "111122223333"
	rolePrefix  = "arn:aws:iam::" + testAccount + ":role/"
	testLag     = 10 * time.Second
)

var (
	us      = ownership.Owner{StackID: "ours", LogicalID: "Team"}
	sibling = ownership.Owner{StackID: "ours", LogicalID: "Earlier"}
	rival   = ownership.Owner{StackID: "theirs", LogicalID: "Team"}

	viewer   = role("dev", "view")
	editor   = role("dev", "edit")
	admin    = role("dev", awsauth.Masters)
	function = role("function", awsauth.FunctionGroup)
	node     = awsauth.NodeMapping(rolePrefix+"node", cluster.Linux)
	windows  = awsauth.NodeMapping(rolePrefix+"node", cluster.Windows)
)

// role maps a role to its own name.
func role(name string, groups ...string) awsauth.Mapping {
	return awsauth.Mapping{ARN: rolePrefix + name, Username: name, Groups: groups}
}

func properties(mappings ...awsauth.Mapping) Properties {
	var p Properties
	for _, m := range mappings {
		p.Mappings = append(p.Mappings, Mapping{Mapping: m})
	}
	return p
}

func creating(mappings ...awsauth.Mapping) request {
	return request{owner: us, creating: true, want: properties(mappings...)}
}

func updating(from awsauth.Mapping, to ...awsauth.Mapping) request {
	return request{owner: us, inPlace: true, old: properties(from), want: properties(to...)}
}

func deleting(last awsauth.Mapping) request {
	return request{owner: us, deleting: true, old: properties(last)}
}

func (r request) adopting() request {
	r.want.Adopt = true
	return r
}

func (r request) allowingLockout() request {
	r.want.AllowLockout = true
	return r
}

func claim(owner ownership.Owner, m awsauth.Mapping) awsauth.Claim {
	return awsauth.Claim{Owner: owner.ID(), Stack: owner.StackID, LogicalID: owner.LogicalID, Mapping: m}
}

// replacing marks a claim as made by an Update from an earlier mapping.
func replacing(c awsauth.Claim, earlier awsauth.Mapping) awsauth.Claim {
	c.Previous = properties(earlier).digest()
	return c
}

// inMode is a cluster with no rows and no entries, whose node group uses the role node.
func inMode(mode cluster.Mode, details ...func(*facts)) facts {
	f := facts{
		place: place{
			name: "prod", partition: "aws", account: testAccount, region: "eu-west-1", mode: mode, lag: testLag,
		},
		entries:    accessentry.Entries{},
		principals: accessentry.Principals{viewer.ARN: {ARN: viewer.ARN}, node.ARN: {ARN: node.ARN}},
		protected: protected{
			caller: function.ARN,
			nodes:  []cluster.NodeRole{{ARN: node.ARN, UsedBy: "the node group blue"}},
		},
	}
	if mode != cluster.APIMode {
		f.rows = &awsauth.Snapshot{Ledger: awsauth.Ledger{Holdings: map[string]awsauth.Holding{}}}
		f.rows.Object.Data = map[string]string{}
	}
	for _, add := range details {
		add(&f)
	}
	if f.rows != nil {
		f.rows.Document = awsauth.Parse(f.rows.Object.Data)
	}
	return f
}

func configMap(details ...func(*facts)) facts { return inMode(cluster.ConfigMapMode, details...) }
func mixed(details ...func(*facts)) facts     { return inMode(cluster.MixedMode, details...) }
func api(details ...func(*facts)) facts       { return inMode(cluster.APIMode, details...) }

// row adds a row, which is foreign if it has no claims.
func row(m awsauth.Mapping, claims ...awsauth.Claim) func(*facts) {
	return func(f *facts) {
		f.rows.Object.Data[awsauth.MapRoles] += fmt.Sprintf("- rolearn: %s\n  username: %q\n  groups: [%s]\n",
			m.ARN, m.Username, strings.Join(m.Groups, ", "))
		if len(claims) > 0 {
			f.rows.Ledger.Holdings[m.ARN] = awsauth.Holding{Claims: claims}
		}
	}
}

func brokenSection(f *facts) { f.rows.Object.Data[awsauth.MapUsers] = "not a list" }

// entry adds an access entry, which is foreign if it has no claims.
func entry(m awsauth.Mapping, claims ...awsauth.Claim) func(*facts) {
	return func(f *facts) {
		e, err := accessentry.FromMapping(m, testAccount)
		if err != nil {
			panic(err)
		}
		if len(claims) > 0 {
			made := map[string]string{"stackhand:entry": stored.Set("")}
			e.Tags = accessentry.TagsWithHolding(made, awsauth.Holding{Claims: claims})
		}
		f.entries[m.ARN] = e
	}
}

// leaving has an owner of the entry of dev say that it is about to let go.
func leaving(owner ownership.Owner) func(*facts) {
	return func(f *facts) {
		tags := f.entries[viewer.ARN].Tags
		key := "stackhand:owner:" + owner.ID()
		tags[key] = stored.Set(tags[key], "leaving", "yes")
	}
}

// outline words a plan: a line for each wait and each visible change, and "notes" for a step with none.
func outline[A any](p plan.Plan[A]) []string {
	shorten := strings.NewReplacer(rolePrefix, "", " of prod", "", "aws-auth row", "row", "access entry", "entry")
	var lines []string
	for _, step := range p.Steps {
		visible := plan.Visible(step.Changes)
		switch {
		case step.Wait != nil:
			lines = append(lines, "wait")
		case len(visible) == 0:
			lines = append(lines, "notes")
		}
		for _, change := range visible {
			lines = append(lines, shorten.Replace(change.String()))
		}
	}
	return lines
}
