package smoke

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/templates/examples"
)

type parameters = map[string]string

// example is how one of templates/examples is run.
type example struct {
	name string
	// needs holds the flags that it cannot do without, and their values.
	needs          map[string]string
	create, update parameters
	// edits are pairs of old and new text, most of them to make a name the run's own.
	edits []string
	// synced are the stacks that its Delete leaves, in the order to delete them.
	synced []string
	// registers is set if its Delete leaves types in the registry.
	registers bool
}

const ociURL = "!Sub oci://${AWS::AccountId}.dkr.ecr.${AWS::Region}.${AWS::URLSuffix}/acme/monitoring"

// plan lists every example, in the order in which they are run.
func plan(o Options, prefix, bucket string) []example {
	return slices.Concat(accountExamples(o, prefix, bucket), clusterExamples(o, prefix))
}

func accountExamples(o Options, prefix, bucket string) []example {
	rename := []string{"acme-", prefix + "-"}
	return []example{{
		name:   "shared-iam",
		edits:  rename,
		create: parameters{"NodeRoleName": prefix + "-nodes"},
		update: parameters{"DeployerAccess": "SupportUser"},
	}, {
		name:   "sync-from-s3",
		edits:  rename,
		create: parameters{"ServiceRoleName": prefix + "-cloudformation", "Bucket": bucket},
		update: parameters{"RetentionDays": "7"},
	}, {
		name:   "sync-from-git",
		needs:  map[string]string{"-git-url": o.GitURL, "-service-role": o.ServiceRole},
		edits:  rename,
		create: parameters{"ServiceRoleName": o.ServiceRole, "RepositoryUrl": o.GitURL, "SecretArn": o.GitSecretARN},
		synced: []string{prefix + "-app", prefix + "-network"},
	}, {
		name:   "sync-from-oci",
		needs:  map[string]string{"-oci-url": o.OCIURL, "-service-role": o.ServiceRole},
		edits:  append([]string{ociURL, strconv.Quote(o.OCIURL)}, rename...),
		create: parameters{"ServiceRoleName": o.ServiceRole},
		synced: []string{prefix + "-monitoring"},
	}, {
		// The types keep their names, which are also written in their packages.
		name:      "register-types",
		needs:     map[string]string{"-package-bucket": o.PackageBucket},
		create:    parameters{"PackageBucket": o.PackageBucket},
		update:    parameters{"RandomStr": "second"},
		registers: true,
	}}
}

func clusterExamples(o Options, prefix string) []example {
	cluster := map[string]string{"-cluster": o.Cluster}
	withEntries := map[string]string{"-cluster": o.Cluster}
	if !o.AccessEntries {
		withEntries["-access-entries"] = ""
	}
	return []example{{
		name:   "team-access",
		needs:  cluster,
		edits:  []string{"payments-", prefix + "-"},
		create: parameters{"ClusterName": o.Cluster},
		update: parameters{"DeveloperGroups": prefix + "-edit"},
	}, {
		name:   "karpenter-nodes",
		needs:  cluster,
		create: parameters{"ClusterName": o.Cluster, "PermissionsBoundaryName": o.Boundary},
	}, {
		// Its role may be assumed throughout the account, so it only gets namespaces that do not exist.
		name:   "access-policies",
		needs:  withEntries,
		edits:  []string{"{Type: cluster}", "{Type: namespace, Namespaces: [" + prefix + "]}"},
		create: parameters{"ClusterName": o.Cluster, "PermissionsBoundaryName": o.Boundary, "Namespaces": prefix},
		update: parameters{"Namespaces": prefix + "-*"},
	}, {
		// A test must not make anyone an administrator, even for a minute.
		name:   "sso-permission-set",
		needs:  map[string]string{"-cluster": o.Cluster, "-permission-set": o.PermissionSet},
		edits:  []string{"system:masters", prefix + "-view"},
		create: parameters{"ClusterName": o.Cluster, "PermissionSetName": o.PermissionSet},
	}, {
		// A migration cannot be undone, so it is only ever planned.
		name:   "migrate-to-access-entries",
		needs:  cluster,
		create: parameters{"ClusterName": o.Cluster, "Approve": "false"},
	}}
}

func (e example) missingFlags() (flags []string) {
	for flag, value := range e.needs {
		if value == "" {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}

// version is a template and what it is deployed with.
type version struct {
	body       string
	parameters parameters
}

// versions are what the example is created with and updated to. A new
// ServiceTimeout gets each custom resource an Update, whatever else changes.
func (e example) versions(prefix string) (first, second version, err error) {
	source, err := examples.Files.ReadFile(e.name + ".yaml")
	if err != nil {
		return first, second, fmt.Errorf("read the example: %w", err)
	}
	first = version{
		body:       strings.NewReplacer(e.edits...).Replace(string(source)),
		parameters: parameters{"Prefix": prefix},
	}
	maps.Copy(first.parameters, e.create)
	second = version{
		body:       strings.ReplaceAll(first.body, "ServiceToken:", "ServiceTimeout: 1800\n      ServiceToken:"),
		parameters: maps.Clone(first.parameters),
	}
	maps.Copy(second.parameters, e.update)
	return first, second, nil
}
