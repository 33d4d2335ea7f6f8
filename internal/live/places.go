package live

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/stackhand/stackhand/internal/base/together"
)

// placesAtOnce bounds the places that are read together. Each has its own throttling in AWS.
const placesAtOnce = 32

// Place is an install in one Region of one account.
type Place struct {
	Install
	Region string
	// RoleARN is the role that reaches the account, if that is not the user's own.
	RoleARN string
	// Partition and Account are known once the place has been reached, and from the start with a role.
	Partition, Account string
}

// String names the place in messages.
func (p Place) String() string {
	return cmp.Or(p.Account, "your account") + " in " + p.Region
}

// Places is each Region in each role's account. No Regions stands for the install's
// own, and no roles for the user's own account. It makes no call.
func (i Install) Places(regions, roleARNs []string) []Place {
	if len(regions) == 0 {
		regions = []string{i.Env.AWS.Region}
	}
	if len(roleARNs) == 0 {
		roleARNs = []string{""}
	}
	var places []Place
	for _, roleARN := range roleARNs {
		credentials := i.credentialsAs(roleARN)
		role, _ := arn.Parse(roleARN) // empty for the user's own account
		for _, region := range regions {
			p := Place{Install: i, Region: region, RoleARN: roleARN, Partition: role.Partition, Account: role.AccountID}
			p.Env.AWS.Region = region
			p.Env.AWS.Credentials = credentials
			places = append(places, p)
		}
	}
	return places
}

// credentialsAs assumes a role on first use, and once for all Regions.
func (i Install) credentialsAs(roleARN string) aws.CredentialsProvider {
	if roleARN == "" {
		return i.Env.AWS.Credentials
	}
	named := func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = "stackhand" }
	return aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(i.Env.AWS), roleARN, named))
}

// reach checks the credentials, and finds out which account they are of.
func (p *Place) reach(ctx context.Context) error {
	if _, err := p.Env.AWS.Credentials.Retrieve(ctx); err != nil {
		return fmt.Errorf("get credentials for %s: %w", cmp.Or(p.RoleARN, "your AWS profile"), err)
	}
	if p.Account != "" {
		return nil
	}
	out, err := sts.NewFromConfig(p.Env.AWS).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return fmt.Errorf("find out which account this is: %w", err)
	}
	caller, err := arn.Parse(aws.ToString(out.Arn))
	p.Partition = caller.Partition
	p.Account = caller.AccountID
	return err
}

// Visit is what was found in one place, or why it could not be read.
type Visit[T any] struct {
	Place Place
	Found T
	Err   error
}

// Progress is told how far a long run has come. It may be called from several goroutines.
type Progress func(step string, done, total int)

// VisitAll reads all places at once, and returns them in order. One that fails does not stop the others.
func VisitAll[T any](
	ctx context.Context, places []Place, progress Progress, read func(context.Context, Place) (T, error),
) []Visit[T] {
	visits := make([]Visit[T], len(places))
	var done atomic.Int64
	_ = together.Each(ctx, placesAtOnce, places, func(i int, place Place) error {
		v := &visits[i]
		v.Place = place
		v.Err = together.Guard(ctx, func() (err error) {
			if err := v.Place.reach(ctx); err != nil {
				return err
			}
			v.Found, err = read(ctx, v.Place)
			return err
		})
		progress("accounts and Regions", int(done.Add(1)), len(places))
		return nil
	})
	return visits
}
