package sandbox

import (
	"github.com/stackhand/stackhand/internal/sim/sandbox/cloudformation"
	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/ecr"
	"github.com/stackhand/stackhand/internal/sim/sandbox/eks"
	"github.com/stackhand/stackhand/internal/sim/sandbox/iam"
	"github.com/stackhand/stackhand/internal/sim/sandbox/kms"
	"github.com/stackhand/stackhand/internal/sim/sandbox/kubernetes"
	"github.com/stackhand/stackhand/internal/sim/sandbox/lambda"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
	"github.com/stackhand/stackhand/internal/sim/sandbox/reply"
	"github.com/stackhand/stackhand/internal/sim/sandbox/s3"
	"github.com/stackhand/stackhand/internal/sim/sandbox/secretsmanager"
	"github.com/stackhand/stackhand/internal/sim/sandbox/sns"
	"github.com/stackhand/stackhand/internal/sim/sandbox/ssm"
	"github.com/stackhand/stackhand/internal/sim/sandbox/sts"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

// service is what the account asks of each service that it serves.
type service interface {
	// Protocol lists the operations, and says how they go on the wire.
	Protocol() wire.Protocol
	// Needs lists the permissions that a call takes: its own action on its resource, and those that it implies.
	Needs(*core.Request, core.Call) []policy.Need
}

// services are an account's services, connected to those that they depend on.
type services struct {
	enforcer *policy.Enforcer
	keys     *kms.Keys

	cloudFormation *cloudformation.Service
	eks            *eks.Service
	iam            *iam.Service
	kubernetes     *kubernetes.Service
	lambda         *lambda.Service
	replies        *reply.Service
	s3             *s3.Service
	secrets        *secretsmanager.Service
	sns            *sns.Service
	ssm            *ssm.Service

	// Both are keyed by the name that begins the service's actions.
	byName    map[string]service
	protocols map[string]wire.Protocol
}

func newServices(account *core.Account, closed <-chan struct{}) services {
	s := services{
		enforcer: policy.NewEnforcer(),
		keys:     &kms.Keys{},
		iam:      &iam.Service{},
		ssm:      &ssm.Service{},
		replies:  reply.New(),
	}
	s.s3 = s3.New(s.keys)
	s.secrets = secretsmanager.New(s.keys)
	s.sns = sns.New(s.keys)
	s.lambda = lambda.New(account, s.enforcer, closed)
	s.eks = eks.New(s.iam)
	s.kubernetes = kubernetes.New(s.eks)
	s.cloudFormation = cloudformation.New(s.iam, s.s3)

	s.byName = map[string]service{
		"cloudformation": s.cloudFormation,
		"ecr":            ecr.Service{},
		"eks":            s.eks,
		"iam":            s.iam,
		"kubernetes":     s.kubernetes,
		"lambda":         s.lambda,
		"reply":          s.replies,
		"s3":             s.s3,
		"secretsmanager": s.secrets,
		"sns":            s.sns,
		"ssm":            s.ssm,
		"sts":            sts.New(s.iam),
	}
	s.protocols = map[string]wire.Protocol{}
	for name, served := range s.byName {
		s.protocols[name] = served.Protocol()
	}
	return s
}

// finishDueWork ends the Region's asynchronous work that has fallen due. Nothing
// does so in the background: it happens before anybody looks.
func (s *services) finishDueWork(req *core.Request) {
	s.cloudFormation.FinishRegistrations(req)
	s.eks.FinishUpdates(req)
	s.cloudFormation.FinishStackOperations(req)
}
