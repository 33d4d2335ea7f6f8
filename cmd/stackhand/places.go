package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/props"
)

// placeFlags choose the accounts and Regions that a command looks at.
type placeFlags struct {
	region, prefix    string
	regions, roleARNs []string
}

func (f *placeFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.region, "region", "", "the Region; by default your profile's")
	flags.StringSliceVar(&f.regions, "regions", nil, "several Regions, as of a stack set")
	flags.StringSliceVar(&f.roleARNs, "role-arns", nil, "a role to assume in each account; by default your own account")
	flags.StringVar(&f.prefix, "prefix", defaultPrefix, "the Prefix that Stackhand was installed with")
	cmd.MarkFlagsMutuallyExclusive("region", "regions")
}

// places checks the flags and loads the user's AWS settings. It makes no call.
func (f *placeFlags) places(ctx context.Context) ([]live.Place, error) {
	if f.region != "" {
		f.regions = []string{f.region}
	}
	home := ""
	if len(f.regions) > 0 {
		regions, err := parseRegions(f.regions...)
		if err != nil {
			return nil, err
		}
		f.regions = regions
		home = regions[0]
	}
	var roles []string
	for _, role := range f.roleARNs {
		role = strings.TrimSpace(role)
		if !props.RoleARN.Matches(role) {
			return nil, fmt.Errorf("--role-arns: %q is not the ARN of a role", role)
		}
		if !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	install, err := live.Open(ctx, home, f.prefix)
	if err != nil {
		return nil, err
	}
	return install.Places(f.regions, roles), nil
}

// progress shows how far a long run has come, on a terminal only. Call erase before printing anything else.
func (c *console) progress() (show live.Progress, erase func()) {
	if !c.showsProgress() {
		return func(string, int, int) {}, func() {}
	}
	show = func(step string, done, total int) {
		c.errorf("%s%s: %d of %d", terminal.ClearLine(), step, done, total)
	}
	return show, func() { c.errorf("%s", terminal.ClearLine()) }
}
