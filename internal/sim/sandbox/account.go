// Package sandbox is an in-memory AWS account that speaks the real wire
// protocols, so that the real SDK and the built functions run against it. It
// serves only the operations that Stackhand and its examples call, and refuses
// what AWS refuses. It is never linked into a function.
//
// This package assembles the account, and is the only one that others import.
// Each service has a folder below it, with its state, its operations, the
// permissions that they need, and what it adds to State. To add an operation,
// write its method there, list it in Protocol, and check that Needs covers it.
// Then write the table of package constraint again, as its comment says.
// The services share the packages core, wire and policy.
package sandbox

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const (
	// AccountID is the id of a sandbox account, unless it is given another.
	AccountID = core.DefaultAccountID
	// SecretKey goes with every access key.
	SecretKey = core.SecretKey
)

// Options shape an account. Left zero, it is in the aws partition, has AWS's
// default quotas, and does everything without delay.
type Options = core.Options

// Realistic has delays and rates like those of AWS. It suits a simulated clock.
func Realistic(seed uint64) Options {
	return Options{
		Seed:           seed,
		Latency:        20 * time.Millisecond,
		Jitter:         80 * time.Millisecond,
		Lag:            2 * time.Second,
		Registration:   5 * time.Second,
		ClusterUpdate:  20 * time.Second,
		StackOperation: 30 * time.Second,
		RetryPause:     time.Minute,
		Rates:          map[string]float64{"ssm:PutParameter": 3, "ssm": 40, "iam": 20},
	}
}

// Account is one AWS account, with all its Regions.
type Account struct {
	core   *core.Account // its lock guards all that follows
	closed chan struct{}
	services

	endpoint  string
	listening bool
	regions   map[string]bool         // those that have been used
	rates     map[string]float64      // those of the options, as Throttle has changed them
	buckets   map[string]*tokenBucket // for throttling
	calls     []Call
	intercept func(Call) Fault
	watcher   func(context.Context, Call)
}

// New returns an empty account.
func New(opts Options) *Account {
	account := core.NewAccount(opts)
	closed := make(chan struct{})
	return &Account{
		core:     account,
		closed:   closed,
		services: newServices(account, closed),
		endpoint: "http://127.0.0.1:1", // never dialled; Listen sets a real one
		regions:  map[string]bool{},
		rates:    opts.Rates,
		buckets:  map[string]*tokenBucket{},
	}
}

// Close ends the invocations that are still running or waiting for a retry.
func (a *Account) Close() {
	close(a.closed)
	a.lambda.Wait()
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
func (a *Account) Options() Options { return a.core.Options }

// ARN names something in the account.
func (a *Account) ARN(service, region, resource string) string {
	return a.core.ARN(service, region, resource)
}

// Config returns SDK settings that reach the account without a network, as the
// named IAM role. Without a name the caller is the account's administrator,
// whose calls are never delayed, throttled, stale, intercepted or recorded.
func (a *Account) Config(region, role string) aws.Config {
	key := core.AdminKey
	if role != "" {
		key = a.AccessKey(role)
	}
	a.core.Lock()
	defer a.core.Unlock()
	return aws.Config{
		Region:       region,
		BaseEndpoint: aws.String(a.endpoint),
		Credentials:  credentials.NewStaticCredentialsProvider(key, SecretKey, ""),
		HTTPClient:   &http.Client{Transport: a, Timeout: 20 * time.Second},
	}
}

// AccessKey returns a key whose caller is a session of the named role.
func (a *Account) AccessKey(role string) string {
	a.core.Lock()
	defer a.core.Unlock()
	return a.core.NewSession(a.ARN("sts", "", "assumed-role/"+role+"/session"))
}

// newRequest begins work in a Region. The account must be locked.
func (a *Account) newRequest(region, caller string) *core.Request {
	a.regions[region] = true
	return &core.Request{Account: a.core, Region: region, Now: time.Now(), Caller: caller}
}

// adminRequest begins work in a Region as the administrator. The account must be locked.
func (a *Account) adminRequest(region string) *core.Request {
	req := a.newRequest(region, a.core.AdminARN())
	req.Admin = true
	return req
}
