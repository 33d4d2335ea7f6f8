// Package cloudformation is the sandbox's CloudFormation: the registry of types,
// and stacks with their change sets.
//
// A stack provisions nothing. Its template says what becomes of a resource:
//
//	Metadata: {Sandbox: {Invalid: why, FailsWith: why, RollbackFails: 1, DeleteFails: why, Takes: 20m}}
//
// With ExecutionNeeds: CAPABILITY_IAM, ExecuteChangeSet refuses a change set that lacks the capability. On a
// nested stack, Preview: FalseReplacements or Preview: Fails spoils a change set that has IncludeNestedStacks.
package cloudformation

import (
	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/iam"
	"github.com/stackhand/stackhand/internal/sim/sandbox/s3"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

// Service is CloudFormation in all Regions.
type Service struct {
	played     map[string]*playedStack // by id
	iam        *iam.Service
	s3         *s3.Service
	registries core.Regional[registry]
	stacks     map[string][]*stack // by Region, oldest first, with those that were deleted
}

// New returns a service with no types or stacks. It looks up roles in
// identities, and templates and handler packages in objects.
func New(identities *iam.Service, objects *s3.Service) *Service {
	return &Service{iam: identities, s3: objects, stacks: map[string][]*stack{}}
}

// Protocol lists the operations.
func (s *Service) Protocol() wire.Protocol {
	return wire.Query{
		wire.Op(s.registerType),
		wire.Op(s.describeTypeRegistration),
		wire.Op(s.listTypeRegistrations),

		wire.Op(s.describeType),
		wire.Op(s.listTypeVersions),
		wire.Op(s.setTypeDefaultVersion),
		wire.Op(s.deregisterType),
		wire.Op(s.setTypeConfiguration),
		wire.Op(s.batchDescribeTypeConfigurations),

		wire.Op(s.createChangeSet),
		wire.Op(s.describeChangeSet),
		wire.Op(s.describeEvents),
		wire.Op(s.executeChangeSet),
		wire.Op(s.deleteChangeSet),

		wire.Op(s.describeStacks),
		wire.Op(s.listStacks),
		wire.Op(s.listStackResources),
		wire.Op(s.getTemplate),
		wire.Op(s.listExports),
		wire.Op(s.describeStackEvents),
		wire.Op(s.continueUpdateRollback),
		wire.Op(s.updateTerminationProtection),
		wire.Op(s.deleteStack),
	}
}

// Describe adds a Region's types and stacks to a state.
func (s *Service) Describe(state core.State, region string) {
	for _, t := range s.registries.In(region).types {
		t.describe(state, region)
	}
	for _, st := range s.stacks[region] {
		st.describe(state, region)
	}
}
