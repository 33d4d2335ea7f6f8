package sandbox

import "context"

// Answer is what the account is about to tell a caller.
type Answer struct {
	Call    Call
	Body    []byte // as it goes on the wire
	Refusal *Error // if the call failed
}

type reviewKey struct{}

// WithReview returns a context under which review sees each answer before the caller does, and after the call has
// taken effect. An error that it returns takes the answer's place. It may use the account.
func WithReview(ctx context.Context, review func(Answer) *Error) context.Context {
	return context.WithValue(ctx, reviewKey{}, review)
}

func reviewAnswer(ctx context.Context, answer Answer) *Error {
	review, found := ctx.Value(reviewKey{}).(func(Answer) *Error)
	if !found {
		return nil
	}
	return review(answer)
}
