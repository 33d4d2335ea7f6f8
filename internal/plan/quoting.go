package plan

import (
	"errors"
	"strings"
)

// quotingError is a refusal whose text repeats values that were read from the account.
type quotingError struct {
	error
	quotes []string
}

func (e quotingError) Unwrap() error { return e.error }

// Quoting marks the parts of a refusal that repeat values from the account, since one may be a secret.
func Quoting(refusal error, quotes []string) error {
	return quotingError{error: refusal, quotes: quotes}
}

// HideQuotes returns an error's text with Hidden in place of the parts that Quoting marked.
func HideQuotes(text string, err error) string {
	quoting, _ := errors.AsType[quotingError](err)
	for _, quote := range quoting.quotes {
		text = strings.ReplaceAll(text, quote, Hidden)
	}
	return text
}
