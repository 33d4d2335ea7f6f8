package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// newWorld returns a sandbox in which AWS's slow work is asynchronous but brief.
// Its account is the one that the clusters' aws-auth seems to be from.
func newWorld(region string, auth awsauth.File) *rehearse.World {
	const brief = 100 * time.Millisecond
	_, account := auth.LikelyAccount()
	w := rehearse.NewWorld(sandbox.Options{Partition: sandbox.PartitionOf(region), AccountID: account, Registration: brief, ClusterUpdate: brief, StackOperation: brief})
	w.AWSAuth = auth
	return w
}

type rehearseFlags struct {
	script           rehearse.Script
	parameters, next []string
	verbose          bool
	authPath, mode   string
	syncedPath       string
	synced           []byte
	auth             awsauth.File
}

func rehearseCommand(c *console) *cobra.Command {
	var f rehearseFlags
	cmd := &cobra.Command{
		Use:   "rehearse TEMPLATE [NEXT]",
		Short: "Create, update and delete a template's Custom:: resources in the sandbox",
		Long: `Create a template's Stackhand resources in an in-memory AWS account, update them
to NEXT, and delete them, showing the stack events and what changed in the account.

Resources of other types get placeholder values, and whatever the template expects
to find in the account gets a stand-in. Nothing reaches AWS.`,
		Example: "  stackhand rehearse v1.yaml v2.yaml\n" +
			"  stackhand rehearse v1.yaml v2.yaml --fail Database\n" +
			"  stackhand rehearse app.yaml -p Version=1.0.0 --next-parameter Version=1.1.0\n" +
			"  stackhand rehearse team.yaml --aws-auth aws-auth.yaml\n" +
			"  stackhand rehearse roles.yaml --regions us-east-1,eu-west-1",
		Args: takes(1, 2),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := f.load(c, paths); err != nil {
				return err
			}
			w := newWorld(f.script.Regions[0], f.auth)
			defer w.Close()
			if w.ClusterMode, w.SyncedTemplate = cluster.Mode(f.mode), f.synced; f.verbose {
				w.Log = c.err
			}
			result := c.play(cmd.Context(), w, f.script, f.verbose)
			c.result(result)
			return verdict(result.Succeeded)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.parameters, "parameter", "p", nil, "a template parameter, as NAME=VALUE; may be repeated")
	flags.StringArrayVar(&f.next, "next-parameter", nil, "a parameter that changes in the update; NEXT may then be left out")
	flags.StringVar(&f.script.Fail, "fail", "", "fail the resource with this logical id in the last deployment, and roll back")
	flags.StringSliceVar(&f.script.Regions, "regions", []string{rehearse.DefaultRegion}, "deploy to these Regions at once, as a stack set does")
	flags.StringVar(&f.authPath, "aws-auth", "", "a saved aws-auth ConfigMap for the clusters to start with")
	flags.StringVar(&f.mode, "authentication-mode", string(cluster.ConfigMapMode), "the mode that the clusters start in")
	flags.StringVar(&f.syncedPath, "synced-template", "", "a template for the source of each Custom::StackSync to hold")
	flags.StringVar(&f.script.StackName, "stack-name", "rehearsal", "the stack's name")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show values in full, and the functions' logs on standard error")
	return cmd
}

var regionName = props.NewFormat(`[a-z]{2,4}(-[a-z]+)+-\d+`, "a Region")

// load reads the templates into the script, and checks it.
func (f *rehearseFlags) load(c *console, paths []string) error {
	if err := checkRegions(f.script.Regions); err != nil {
		return err
	}
	if !props.StackName.Matches(f.script.StackName) {
		return fmt.Errorf("--stack-name: %q is not a stack name", f.script.StackName)
	}
	if err := f.loadStandIns(c); err != nil {
		return err
	}
	if len(paths) == 1 && len(f.next) > 0 {
		paths = append(paths, paths[0])
	}
	var parameters map[string]string
	var files []checked
	for i, path := range paths {
		var err error
		if parameters, err = parseParameters(parameters, [][]string{f.parameters, f.next}[i]); err != nil {
			return err
		}
		file, err := c.check(path, parameters)
		if err != nil {
			return err
		}
		if files = append(files, file); !file.Valid {
			c.result(validation{false, files})
			return errFailed
		}
		f.script.Steps = append(f.script.Steps, rehearse.Step{Template: file.template, Parameters: parameters})
	}

	var logicalIDs []string
	for _, r := range files[len(files)-1].template.Resources {
		logicalIDs = append(logicalIDs, r.LogicalID)
	}
	if f.script.Fail != "" && !slices.Contains(logicalIDs, f.script.Fail) {
		return fmt.Errorf("--fail: %s has no resource %q; %s", paths[len(paths)-1], f.script.Fail, props.Suggest(f.script.Fail, logicalIDs))
	}
	return declared(parameters, files)
}

// loadStandIns reads what the sandbox's clusters and sources are to start with.
func (f *rehearseFlags) loadStandIns(c *console) (err error) {
	if f.mode = strings.ToUpper(f.mode); !slices.Contains(cluster.Mode("").Values(), cluster.Mode(f.mode)) {
		return fmt.Errorf("--authentication-mode takes CONFIG_MAP, API_AND_CONFIG_MAP or API, not %q", f.mode)
	}
	if f.syncedPath != "" {
		f.synced, err = c.read(f.syncedPath)
	}
	if err != nil || f.authPath == "" {
		return err
	}
	if f.auth, err = c.readAWSAuth(f.authPath); err != nil {
		return err
	}
	if len(f.auth.Broken) > 0 {
		return fmt.Errorf("%s: %w", f.authPath, f.auth.Broken[0])
	}
	f.auth, err = f.auth.WithoutStack(f.script.StackName)
	return err
}

func checkRegions(regions []string) error {
	if len(regions) == 0 {
		return errors.New("at least one Region is needed")
	}
	for i := range regions {
		regions[i] = strings.TrimSpace(regions[i])
		switch region := regions[i]; {
		case !regionName.Matches(region):
			return fmt.Errorf("%q is not the name of a Region", region)
		case slices.Contains(regions[:i], region):
			return fmt.Errorf("the Region %s is given twice", region)
		case sandbox.PartitionOf(region) != sandbox.PartitionOf(regions[0]):
			return fmt.Errorf("%s and %s are in different partitions, and so in different accounts", regions[0], region)
		}
	}
	return nil
}
