// Package core is what all of the sandbox's services share: the account's
// options and lock, calls and their errors, paging, and stale reads.
package core

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// DefaultAccountID is the id of an account that is given no other.
const DefaultAccountID = "111122223333"

// Options shape an account. Left zero, it is in the aws partition, has AWS's
// default quotas, and does everything without delay.
type Options struct {
	Partition string
	AccountID string
	Seed      uint64

	Latency        time.Duration // of each call
	Jitter         time.Duration // up to this much more, at random
	Lag            time.Duration // how stale a read from IAM or SSM may be
	Registration   time.Duration // of a registry type
	ClusterUpdate  time.Duration // of a change of authentication mode
	StackOperation time.Duration // of a create, update or delete
	RetryPause     time.Duration // before Lambda's first retry; twice as long before the second

	// Rates are calls a second, by action ("ssm:PutParameter") or by service ("iam").
	Rates map[string]float64
	// PageSize, if set, makes pages shorter than callers ask for.
	PageSize int

	VersionQuota    int // versions of a type; default 50, or 100 for hooks and modules
	AttachmentQuota int // managed policies on a role; default 10
}

// Account is the part of an account that belongs to no one service.
type Account struct {
	// The one lock guards the state of every service. Their methods expect it
	// to be held, unless they say otherwise.
	sync.Mutex

	Options Options
	// Random is the only source of chance, so that a seed repeats a run.
	Random *rand.Rand

	serial   int
	sessions map[string]string // principal ARNs, by access key
}

// NewAccount fills in the options' defaults.
func NewAccount(options Options) *Account {
	options.Partition = cmp.Or(options.Partition, "aws")
	options.AccountID = cmp.Or(options.AccountID, DefaultAccountID)
	options.AttachmentQuota = cmp.Or(options.AttachmentQuota, 10)
	return &Account{
		Options:  options,
		Random:   rand.New(rand.NewPCG(options.Seed, 0)),
		sessions: map[string]string{},
	}
}

// ARN names something in the account. It does not need the lock.
func (a *Account) ARN(service, region, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", a.Options.Partition, service, region, a.Options.AccountID, resource)
}

// NextSerial takes a number that the account has not used before.
func (a *Account) NextSerial() int {
	a.serial++
	return a.serial
}

// NewUUID takes a UUID that the account has not used before.
func (a *Account) NewUUID() string {
	return fmt.Sprintf("00000000-0000-4000-8000-%012x", a.NextSerial())
}

// Request is a call while it is being served, with the account locked.
type Request struct {
	*Account
	Region string
	Now    time.Time
	Caller string // the principal's ARN
	// Admin requests set a test up or inspect it. They see no stale reads and no short pages.
	Admin bool
}

// RegionalARN names something in the request's Region.
func (r *Request) RegionalARN(service, resource string) string {
	return r.ARN(service, r.Region, resource)
}

// Regional holds a service's state for each Region.
type Regional[T any] struct {
	byRegion map[string]*T
}

// In returns a Region's state, which starts as the zero value.
func (r *Regional[T]) In(region string) *T {
	if r.byRegion == nil {
		r.byRegion = map[string]*T{}
	}
	if r.byRegion[region] == nil {
		r.byRegion[region] = new(T)
	}
	return r.byRegion[region]
}
