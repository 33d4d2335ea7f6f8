package awsenv

import (
	"encoding/json"
	"fmt"
)

// FunctionError says that a function was invoked, and failed.
type FunctionError struct {
	Function string
	Payload  []byte
}

func (e FunctionError) Error() string { return fmt.Sprintf("invoke %s: %s", e.Function, e.Payload) }

// Message is the error in the function's own words.
func (e FunctionError) Message() string {
	var failure struct{ ErrorMessage string }
	if json.Unmarshal(e.Payload, &failure) != nil || failure.ErrorMessage == "" {
		return e.Error()
	}
	return failure.ErrorMessage
}
