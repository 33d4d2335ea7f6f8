package awserr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Explain words an error for a stack event: what failed, why, and for the
// faults that any call can meet, what to do.
func Explain(err error) string {
	text := Condense(err)
	call, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return text
	}
	if Denied(err) {
		return fmt.Sprintf(
			"%s. Check that the function's role, its permissions boundary and the organization's policies allow %s",
			strings.TrimSuffix(text, "."), actionOf(call))
	}
	if _, unreachable := errors.AsType[*smithyhttp.RequestSendError](err); unreachable {
		return fmt.Sprintf("%s. A function in a VPC needs a NAT gateway or an endpoint for %s, and one for S3 to reply",
			text, call.ServiceID)
	}
	return text
}

// Condense replaces the SDK's layers of wrapping with the action and the cause.
func Condense(err error) string {
	call, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err.Error()
	}
	short := fmt.Sprintf("%s: %v", actionOf(call), rootCause(call.Err))
	if api, ok := errors.AsType[smithy.APIError](call); ok {
		short = fmt.Sprintf("%s: %s: %s", actionOf(call), api.ErrorCode(), api.ErrorMessage())
	}
	return strings.Replace(err.Error(), call.Error(), short, 1)
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// actionOf is the name of a call in an IAM policy.
func actionOf(call *smithy.OperationError) string {
	service := strings.ToLower(strings.ReplaceAll(call.ServiceID, " ", ""))
	action := service + ":" + call.OperationName
	switch action {
	case "lambda:Invoke":
		return "lambda:InvokeFunction"
	case "s3:HeadObject":
		return "s3:GetObject"
	case "s3:ListObjectsV2":
		return "s3:ListBucket"
	case "s3:ListBuckets":
		return "s3:ListAllMyBuckets"
	}
	return action
}
