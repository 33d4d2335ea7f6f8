// Package sandbox is an in-memory AWS account that speaks the real wire
// protocols, so that the real SDK and the built functions run against it. It
// serves only the operations that Stackhand and its examples call, and refuses
// what AWS refuses. It is never linked into a function.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// AccountID is the id of a sandbox account, unless it is given another.
const AccountID = "111122223333"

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

// Realistic has delays and rates like those of AWS. It suits a simulated clock.
func Realistic(seed uint64) Options {
	return Options{
		Seed: seed, Latency: 20 * time.Millisecond, Jitter: 80 * time.Millisecond, Lag: 2 * time.Second,
		Registration: 5 * time.Second, ClusterUpdate: 20 * time.Second, StackOperation: 30 * time.Second, RetryPause: time.Minute,
		Rates: map[string]float64{"ssm:PutParameter": 3, "ssm": 40, "iam": 20},
	}
}

// Account is one AWS account, with all its Regions.
type Account struct {
	opts Options

	mu          sync.Mutex
	endpoint    string
	kubeAddress string
	authority   []byte // of the clusters' endpoints, as PEM
	random      *rand.Rand
	serial      int
	iam         history[iamState]
	regions     map[string]*region
	objects     map[string]object   // by bucket/key
	topics      map[string][]string // the messages, by ARN
	replies     map[string]*mailbox
	callers     map[string]string // access key to principal ARN
	buckets     map[string]*tokenBucket
	enforced    map[string]*enforcement // by role
	encrypted   []string
	calls       []Call
	intercept   func(Call) Fault
	watcher     func(context.Context, Call)

	invocations sync.WaitGroup
	closed      chan struct{}
}

type region struct {
	name       string
	parameters history[parameterState]
	registry   registry
	functions  map[string]Function
	clusters   map[string]*cluster
	stacks     []*stack
}

// New returns an empty account.
func New(opts Options) *Account {
	opts.Partition, opts.AccountID, opts.AttachmentQuota = cmp.Or(opts.Partition, "aws"), cmp.Or(opts.AccountID, AccountID), cmp.Or(opts.AttachmentQuota, 10)
	return &Account{
		opts:        opts,
		endpoint:    "http://127.0.0.1:1", // never dialled; Listen sets a real one
		kubeAddress: "https://127.0.0.1:1",
		random:      rand.New(rand.NewPCG(opts.Seed, 0)),
		regions:     map[string]*region{},
		objects:     map[string]object{},
		topics:      map[string][]string{},
		replies:     map[string]*mailbox{},
		callers:     map[string]string{},
		buckets:     map[string]*tokenBucket{},
		enforced:    map[string]*enforcement{},
		closed:      make(chan struct{}),
	}
}

// Close ends the invocations that are still running or waiting for a retry.
func (a *Account) Close() {
	close(a.closed)
	a.invocations.Wait()
}

// PartitionOf returns the partition that a Region belongs to.
func PartitionOf(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(region, "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}

// Options returns what the account was made with.
func (a *Account) Options() Options { return a.opts }

// ARN names something in the account.
func (a *Account) ARN(service, region, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", a.opts.Partition, service, region, a.opts.AccountID, resource)
}

// SecretKey goes with every access key.
const SecretKey = "sandbox"

// Config returns SDK settings that reach the account without a network, as the
// named IAM role. Without a name the caller is the account's administrator,
// whose calls are never delayed, throttled, stale, intercepted or recorded.
func (a *Account) Config(region, role string) aws.Config {
	key := adminKey
	if role != "" {
		key = a.AccessKey(role)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return aws.Config{
		Region:       region,
		BaseEndpoint: aws.String(a.endpoint),
		Credentials:  credentials.NewStaticCredentialsProvider(key, SecretKey, ""),
		HTTPClient:   &http.Client{Transport: a, Timeout: 20 * time.Second},
	}
}

const adminKey = "AKIASANDBOXADMIN"

// AccessKey returns a key whose caller is a session of the named role.
func (a *Account) AccessKey(role string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.newSession(a.ARN("sts", "", "assumed-role/"+role+"/session"))
}

func (a *Account) newSession(principal string) string {
	key := fmt.Sprintf("ASIASANDBOX%09d", a.next())
	a.callers[key] = principal
	return key
}

func (a *Account) next() int {
	a.serial++
	return a.serial
}

func (a *Account) uuid() string { return fmt.Sprintf("00000000-0000-4000-8000-%012x", a.next()) }

func (a *Account) region(name string) *region {
	if a.regions[name] == nil {
		a.regions[name] = &region{name: name, functions: map[string]Function{}, clusters: map[string]*cluster{}}
	}
	return a.regions[name]
}
