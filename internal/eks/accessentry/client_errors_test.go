package accessentry

import (
	"testing"

	"github.com/aws/smithy-go"
	"github.com/stretchr/testify/assert"
)

func TestTheOldModeIsRecognisedUnderEitherCode(t *testing.T) {
	const message = "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]"
	for _, code := range []string{"InvalidRequestException", "InvalidParameterException"} {
		assert.True(t, justSwitched(&smithy.GenericAPIError{Code: code, Message: message}))
		assert.False(t, justSwitched(&smithy.GenericAPIError{Code: code, Message: "something else"}))
	}
}
