package developer

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Generator is a model. Its methods are safe for concurrent use.
type Generator interface {
	// Model names it, for the history of attempts.
	Model() string

	// Generate sends one request, and a second only if the first was turned away:
	// each may be billed. An error is a *ThrottledError, or is ErrRejected, only if it is
	// certain that nothing was. Any other means that the reply is lost. So does a
	// *LostError that wraps ErrRejected, which also says not to try again. No error holds a credential.
	Generate(ctx context.Context, prompt Prompt) (Reply, error)
}

// Prompt is one question, with no earlier turns.
type Prompt struct {
	System, User    string
	MaxOutputTokens int64
}

// Ending is why a reply ended.
type Ending int

// The endings.
const (
	Complete Ending = iota
	// CutOff means that it reached a limit on tokens.
	CutOff
	// Refused means that the model, or a filter, declined.
	Refused
)

// Reply is what a model said.
type Reply struct {
	Text   string
	Ending Ending
	// Tokens is all that the call used, in and out. It is nil if the provider did not say.
	Tokens *int64
	// InputTokens is the prompt's part of that, cached or not. It is 0 if the provider did not say.
	InputTokens int64
}

// ErrRejected marks a request that was never sent, or was turned away, and that waiting would not help.
var ErrRejected = errors.New("the model's provider did not take the request")

// ErrTooManyTokens is an ErrRejected that a lower MaxOutputTokens may avoid.
var ErrTooManyTokens = fmt.Errorf("%w, as it has too many tokens", ErrRejected)

// ThrottledError is a provider asking for the request to be sent again later.
type ThrottledError struct {
	// After is 0 if it did not say when.
	After time.Duration
	// Cause is what it said, or nil.
	Cause error
}

func (*ThrottledError) Error() string { return "the model's provider asks for a wait" }

// LostError is a request that may have been billed, and has no usable reply.
type LostError struct {
	Cause error
	// After is how long the provider asks to be left alone, or 0.
	After time.Duration
}

func (e *LostError) Error() string { return e.Cause.Error() }
func (e *LostError) Unwrap() error { return e.Cause }
