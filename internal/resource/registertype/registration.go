package registertype

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
)

const (
	registryError = "CFNRegistryException"
	// mostPrunes bounds the versions that one registration may deregister.
	mostPrunes = 5
	// mostTokens bounds the earlier attempts that one registration steps over.
	mostTokens = 500
	// tokenNote keeps the registration under way for the next invocation.
	tokenNote = "registration"
)

var errRival = errors.New("another registration of the type was under way")

// register gets the package registered and returns the version's ARN.
//
// The client token is made from what is being registered, so that a repeated
// event, or another stack with the same version, joins the registration and
// makes no second one. A token may have been spent on an attempt that failed,
// or on a version that is gone, so it ends in a counter that steps over those.
func (r *registrar) register(ctx context.Context, input cfn.RegisterTypeInput, s state, claim entry) (string, error) {
	spent, err := r.registrations(ctx, types.RegistrationStatusFailed)
	if err != nil {
		return "", err
	}
	identity := fmt.Sprintln(r.want.TypeName, r.want.Kind, claim.Generation, versionText(r.want.Version),
		r.want.SchemaHandlerPackage, aws.ToString(input.ExecutionRoleArn), r.want.LogRoleARN)
	if r.want.Version == nil {
		identity += fmt.Sprintln(r.req.Owner, r.req.ID)
	}
	for attempt := range mostTokens {
		token := r.req.Recall(tokenNote)
		if token == "" {
			input.ClientRequestToken = new(fmt.Sprintf("stackhand-%.16x-%d", sha256.Sum256([]byte(identity)), attempt))
			if token, err = r.submit(ctx, &input, s); err != nil {
				return "", err
			}
			if slices.Contains(spent, token) {
				continue
			}
			r.req.Remember(tokenNote, token)
		}
		arn, earlier, err := r.await(ctx, token)
		if ctx.Err() == nil {
			r.req.Remember(tokenNote, "")
		}
		if err != nil || !earlier {
			return arn, err
		}
		if live, err := r.isLive(ctx, arn); err != nil || live {
			return arn, err
		}
	}
	return "", fmt.Errorf("register %s: %d attempts with this version and package have failed. Publish it under a new Version", r.want.TypeName, mostTokens)
}

// submit starts a registration, making room at the version quota.
func (r *registrar) submit(ctx context.Context, input *cfn.RegisterTypeInput, s state) (token string, err error) {
	prunes := 0
	err = retry.For(ctx, retry.Propagation, func() error {
		out, err := r.cfn.RegisterType(ctx, input)
		switch {
		case err == nil:
			token = aws.ToString(out.RegistrationToken)
		case awserr.Says(err, registryError, "assume"), awserr.Says(err, registryError, "Assume"): // a new role, not yet seen everywhere
			return retry.Again(err)
		case awserr.Says(err, registryError, "Maximum number of versions exceeded") && prunes < mostPrunes:
			prunes++
			if err := r.prune(ctx, s.winner().ARN); err != nil {
				return err
			}
			return retry.Again(err)
		case awserr.HasCode(err, registryError) && aboutPackage(err.Error()):
			return fmt.Errorf("%w. %s", err, packageAdvice)
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("register %s from %s: %w", r.want.TypeName, r.want.SchemaHandlerPackage, err)
	}
	return token, nil
}

const packageAdvice = "Check that the package exists and that the function's role has s3:GetObject on it, and kms:Decrypt if it has a KMS key"

func aboutPackage(message string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc([]string{"access denied", "accessdenied", "s3", "bucket", "package"},
		func(fragment string) bool { return strings.Contains(message, fragment) })
}

// await follows a registration to its end. earlier says that it had ended before
// the first look. Only the status tells of success: the ARN is there regardless.
func (r *registrar) await(ctx context.Context, token string) (arn string, earlier bool, err error) {
	logs.From(ctx).Info("registering", "type", r.want.TypeName, "version", versionText(r.want.Version), "registration", token)
	earlier = true
	err = retry.Until(ctx, func() error {
		out, err := r.cfn.DescribeTypeRegistration(ctx, &cfn.DescribeTypeRegistrationInput{RegistrationToken: &token})
		if err != nil {
			return fmt.Errorf("follow the registration of %s: %w", r.want.TypeName, err)
		}
		description := aws.ToString(out.Description)
		switch {
		case out.ProgressStatus == types.RegistrationStatusComplete:
			arn = aws.ToString(out.TypeVersionArn)
			return nil
		case out.ProgressStatus != types.RegistrationStatusFailed:
			earlier = false
			return retry.Againf("waiting for the registration %s of %s", token, r.want.TypeName)
		case strings.Contains(description, "to finish before submitting another deployment request"):
			return errRival
		}
		return fmt.Errorf("CloudFormation could not register %s from %s: %s. The default version is as it was; correct the package and deploy again",
			r.want.TypeName, r.want.SchemaHandlerPackage, strings.TrimRight(description, ". "))
	})
	return arn, earlier, err
}

// awaitRivals returns when no registration of the type is under way.
func (r *registrar) awaitRivals(ctx context.Context) error {
	return retry.Until(ctx, func() error {
		rivals, err := r.registrations(ctx, types.RegistrationStatusInProgress)
		if err == nil && len(rivals) > 0 {
			return retry.Againf("waiting for another registration of %s, %s, to finish", r.want.TypeName, rivals[0])
		}
		return err
	})
}

func (r *registrar) registrations(ctx context.Context, status types.RegistrationStatus) (tokens []string, err error) {
	tokens, err = pages.All(ctx, cfn.NewListTypeRegistrationsPaginator(r.cfn, &cfn.ListTypeRegistrationsInput{
		Type: r.want.Kind, TypeName: &r.want.TypeName, RegistrationStatusFilter: status, MaxResults: aws.Int32(100),
	}), func(page *cfn.ListTypeRegistrationsOutput) []string { return page.RegistrationTokenList })
	if awserr.Ignore(err, typeNotFound) != nil && !awserr.Says(err, registryError, "cannot be found") {
		return nil, fmt.Errorf("list the registrations of %s: %w", r.want.TypeName, err)
	}
	return tokens, nil
}

// prune deregisters the oldest version that is neither the default nor keep.
func (r *registrar) prune(ctx context.Context, keep string) error {
	versions, err := pages.All(ctx, cfn.NewListTypeVersionsPaginator(r.cfn, &cfn.ListTypeVersionsInput{Type: r.want.Kind, TypeName: &r.want.TypeName, MaxResults: aws.Int32(100)}),
		func(page *cfn.ListTypeVersionsOutput) []types.TypeVersionSummary { return page.TypeVersionSummaries })
	if err != nil {
		return fmt.Errorf("list its versions: %w", err)
	}
	var candidates []string
	for _, v := range versions {
		if arn := aws.ToString(v.Arn); !aws.ToBool(v.IsDefaultVersion) && arn != keep {
			candidates = append(candidates, arn)
		}
	}
	if len(candidates) == 0 {
		return errors.New("it is at its quota of versions, and none can go but the default. Ask AWS to raise the quota")
	}
	oldest := slices.MinFunc(candidates, compareARNs)
	logs.From(ctx).Warn("at the version quota; deregistering the oldest version", "arn", oldest)
	_, err = r.cfn.DeregisterType(ctx, &cfn.DeregisterTypeInput{Arn: &oldest})
	if awserr.Ignore(err, typeNotFound) != nil && !awserr.Says(err, registryError, "is the default version") {
		return fmt.Errorf("deregister %s to make room: %w", oldest, err)
	}
	return nil
}
