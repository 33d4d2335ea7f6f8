package registertype

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/props"
)

const typeNotFound = "TypeNotFoundException"

func (r *registrar) recordName() string  { return "/cfn-registry/" + r.want.slug() + "/version" }
func (r *registrar) journalName() string { return "/cfn-registry/" + r.want.slug() + "/journal" }

// observe reads a state that is no older than this request's own writes.
func (r *registrar) observe(ctx context.Context) (s state, err error) {
	err = retry.For(ctx, retry.Propagation, func() error {
		s = state{}
		return together.Do(ctx,
			func() (err error) { s.record, err = r.readRecord(ctx); return err },
			func() (err error) { s.journal, err = r.readJournal(ctx); return err },
			func() (err error) { s.defaultARN, s.roleARN, err = r.readDefault(ctx); return err },
		)
	})
	current := s.current()
	if err == nil && s.defaultARN == "" && (current.Version != "" || current.ARN != "") {
		// The reads ran together, so the journal may tell of a first version
		// that was registered after the type was looked for.
		s.defaultARN, s.roleARN, err = r.readDefault(ctx)
	}
	if err != nil || current.ARN == "" || current.ARN == s.defaultARN {
		return s, err
	}
	ours := strings.HasSuffix(path.Dir(current.ARN), "/"+strings.ToLower(string(r.want.Kind))+"/"+strings.ReplaceAll(r.want.TypeName, "::", "-"))
	if ours && s.defaultARN == "" {
		return s, nil
	}
	live, err := r.isLive(ctx, current.ARN)
	if live && !ours {
		return s, fmt.Errorf("%s would share its record and its role with %s. Check Kind and the letter case of TypeName, or choose another name", r.want.TypeName, path.Dir(current.ARN))
	}
	s.winnerGone = !live && s.defaultARN != ""
	return s, err
}

// seen checks that a read of a parameter shows this request's latest write to it.
func (r *registrar) seen(name string, version int64, err error) error {
	if err := awserr.Ignore(err, "ParameterNotFound"); err != nil {
		return fmt.Errorf("read the parameter %s: %w", name, err)
	}
	if version < r.written[name] {
		return retry.Againf("waiting for SSM to show a change to %s", name)
	}
	return nil
}

func (r *registrar) readRecord(ctx context.Context) (string, error) {
	name := r.recordName()
	out, err := r.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	if err != nil {
		return "", r.seen(name, 0, err)
	}
	text := strings.TrimSpace(aws.ToString(out.Parameter.Value))
	version, err := parseVersion(text)
	if err != nil {
		return "", fmt.Errorf("the parameter %s holds %s, which is not a version. Set it to the version that is registered, or delete it", name, props.Quote(text))
	}
	return versionText(version), r.seen(name, out.Parameter.Version, nil)
}

func (r *registrar) readJournal(ctx context.Context) ([]entry, error) {
	name := r.journalName()
	var journal []entry
	var latest int64
	history, err := pages.All(ctx, ssm.NewGetParameterHistoryPaginator(r.ssm, &ssm.GetParameterHistoryInput{Name: &name, MaxResults: aws.Int32(50)}),
		func(page *ssm.GetParameterHistoryOutput) []ssmtypes.ParameterHistory { return page.Parameters })
	for _, p := range history {
		latest = max(latest, p.Version)
		if e := (entry{raw: aws.ToString(p.Value)}); json.Unmarshal([]byte(e.raw), &e) == nil && e.Format > 0 {
			journal = append(journal, e)
		}
	}
	return journal, r.seen(name, latest, err)
}

func (r *registrar) readDefault(ctx context.Context) (arn, roleARN string, err error) {
	out, err := r.cfn.DescribeType(ctx, &cfn.DescribeTypeInput{Type: r.want.Kind, TypeName: &r.want.TypeName})
	switch {
	case awserr.HasCode(err, typeNotFound), err == nil && out.DeprecatedStatus == types.DeprecatedStatusDeprecated:
		if r.registered {
			return "", "", retry.Againf("waiting for the registry to show %s", r.want.TypeName)
		}
		return "", "", nil
	case err != nil:
		return "", "", fmt.Errorf("look up the type %s: %w", r.want.TypeName, err)
	}
	return aws.ToString(out.Arn), aws.ToString(out.ExecutionRoleArn), nil
}

func (r *registrar) isLive(ctx context.Context, arn string) (bool, error) {
	out, err := r.cfn.DescribeType(ctx, &cfn.DescribeTypeInput{Arn: &arn})
	if awserr.Ignore(err, typeNotFound) != nil {
		return false, fmt.Errorf("look up %s: %w", arn, err)
	}
	return err == nil && out.DeprecatedStatus != types.DeprecatedStatusDeprecated, nil
}

func (r *registrar) put(ctx context.Context, name, value string) error {
	out, err := r.ssm.PutParameter(ctx, &ssm.PutParameterInput{Name: &name, Value: &value, Type: ssmtypes.ParameterTypeString, Overwrite: new(true)})
	if err != nil {
		return fmt.Errorf("write the parameter %s: %w", name, err)
	}
	r.written[name] = out.Version
	return nil
}

func (r *registrar) append(ctx context.Context, e entry) error {
	if e.raw == "" {
		e.Format = 1
		encoded, _ := json.Marshal(e) // strings and numbers always encode
		e.raw = string(encoded)
	}
	return r.put(ctx, r.journalName(), e.raw)
}

// settle appends a claim, and then applies the highest until nothing is apart.
func (r *registrar) settle(ctx context.Context, claim entry) (s state, err error) {
	err = retry.Until(ctx, func() error {
		if err := r.append(ctx, claim); err != nil {
			return err
		}
		if s, err = r.observe(ctx); err != nil || !s.apart() {
			return err
		}
		claim = s.current()
		if err := r.apply(ctx, s, claim); err != nil {
			return err
		}
		return retry.Againf("making %s the default version", claim.ARN)
	})
	return s, err
}

func (r *registrar) apply(ctx context.Context, s state, winner entry) error {
	if winner.ARN != s.defaultARN {
		if _, err := r.cfn.SetTypeDefaultVersion(ctx, &cfn.SetTypeDefaultVersionInput{Arn: &winner.ARN}); err != nil {
			return fmt.Errorf("make %s the default version: %w", winner.ARN, err)
		}
		logs.From(ctx).Info("set the default version", "arn", winner.ARN)
	}
	if winner.Version == "" || winner.Version == s.record {
		return nil
	}
	return r.put(ctx, r.recordName(), winner.Version)
}
