package migration

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// hashedPlan is what PlanHash is a digest of. Users keep that hash in their templates,
// so the names, the order and the encoding of these fields may never change.
type hashedPlan struct {
	Target    string      `json:"Target"`
	Rows      []hashedRow `json:"Rows"`
	Broken    []string    `json:"Broken"`
	Abandon   []string    `json:"Abandon"`
	Overrides []string    `json:"Overrides"`
}

type hashedRow struct {
	ARN       string   `json:"arn"`
	Username  string   `json:"username,omitempty"`
	Groups    []string `json:"groups,omitempty"`
	Section   string   `json:"Section"`
	Index     int      `json:"Index"`
	Misplaced string   `json:"Misplaced"`
	Matcher   bool     `json:"Matcher"`
}

// planHash covers what a person reviews: the meaning of each row, in order, and the options.
func planHash(doc awsauth.Document, o Options) string {
	content := hashedPlan{Target: string(o.Target)}
	for _, row := range doc.Rows {
		content.Rows = append(content.Rows, hashedRow{
			ARN:       strings.ToLower(row.ARN),
			Username:  row.Username,
			Groups:    sortedSet(row.Groups),
			Section:   row.Section,
			Index:     row.Index,
			Misplaced: row.Misplaced,
			Matcher:   row.Matcher,
		})
	}
	for _, broken := range doc.Broken {
		content.Broken = append(content.Broken, doc.Data[broken.Section])
	}
	for _, name := range o.Abandon {
		content.Abandon = append(content.Abandon, awsauth.KeyOf(name))
	}
	slices.Sort(content.Abandon)
	for _, key := range slices.Sorted(maps.Keys(o.Overrides)) {
		content.Overrides = append(content.Overrides, hashedOverride(o.Overrides[key]))
	}
	raw, _ := json.Marshal(content) // strings always encode
	return stored.HexDigest(string(raw), 8)
}

func hashedOverride(m awsauth.Mapping) string {
	keepsGroups := m.Groups == nil // where an empty list drops the row's
	text := fmt.Sprintf("{%q %q %q} %t", strings.ToLower(m.ARN), m.Username, sortedSet(m.Groups), keepsGroups)

	// These add nothing unless they are set, so that an override without them keeps its hash.
	if m.EC2 {
		text += " ec2"
	}
	for _, policy := range m.Policies.Sorted() {
		text += fmt.Sprintf(" {%q %q}", policy.Name, sortedSet(policy.Namespaces))
	}
	return text
}

func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
