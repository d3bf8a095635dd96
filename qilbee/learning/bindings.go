package learning

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Executor runs attempts on a business host, with its model. The runtime sends each
// request once, and after an error it does not know whether the host acted.
type Executor interface {
	// Preflight verifies isolated resets, lookup by status, budgets and
	// cancellation, and says which hold. It is called before every pass that may start an attempt.
	Preflight(ctx context.Context) (Capabilities, error)
	// Reset makes a fresh world for an attempt.
	Reset(ctx context.Context, header Header) (Reset, error)
	// Decide asks the model, which must be given the question and nothing of the header.
	Decide(ctx context.Context, question Question) (Choice, error)
	// Act performs an action, within the header's fence, deadline and budget.
	Act(ctx context.Context, action Action, call ToolCall) (ToolReply, error)
	// Finish seals the journal. That is not an outcome.
	Finish(ctx context.Context, sealing Sealing) error
	// Cancel stops an attempt, and seals its journal. It may be repeated.
	Cancel(ctx context.Context, header Header) error
	Status(ctx context.Context, header Header) (Status, error)
}

// Unverified is the default Preflight, for an Executor to embed until it has one. It refuses, so nothing is run.
type Unverified struct{}

// Preflight implements part of Executor.
func (Unverified) Preflight(context.Context) (Capabilities, error) {
	return Capabilities{}, errors.New("the executor has no Preflight of its own, and so has verified nothing")
}

// Observer reads what really happened, under other control than the executor's.
type Observer interface {
	Identity(ctx context.Context) (ObserverControl, error)
	// Journal is nil for an attempt of which it has none.
	Journal(ctx context.Context, header Header) (*Journal, error)
}

// PlanSource is the only way in which a cohort is enrolled.
type PlanSource interface {
	// Enrollment is nil if there is no work, or no fresh cohort for the review.
	Enrollment(ctx context.Context, request EnrollmentRequest) (*Enrollment, error)
}

// Bindings connect one scope to its host. Only a host's own code or configuration makes them.
type Bindings struct {
	contracts.Namespace
	Executor Executor
	Observer Observer
	Source   PlanSource
	// ResolveOrigin confirms that an origin's trigger exists and, if it has a gate,
	// that the trigger fired that completed wake. Without it, such an enrollment is refused.
	ResolveOrigin func(ctx context.Context, origin contracts.LearningOrigin) error

	Identity     Identity
	SourcePin    SourcePin
	Registration Registration
	// Calibration may be nil or unapproved while trials and reviews are off. The scope is registered once it is approved.
	Calibration *Calibration
	// Enabled allows new trials and verdicts. Safety and archival go on without it.
	Enabled    bool
	Automation contracts.Automation
	// Storage has 4,096 records of 64 MiB each unless set.
	Storage contracts.LearningStorage
	// CallbackTimeout is 30 seconds unless it is set lower.
	CallbackTimeout time.Duration

	// ObserverKey is the ID of a key of the tenant's, with the observer's principal as its
	// subject and observe in the scope: "learning-observer-" and the scope's name unless set.
	ObserverKey string
	// Bootstrap creates that key if there has never been one of that ID.
	Bootstrap bool
}

const (
	longestCallback = 30 * time.Second
	// ReservedBytes is set aside for each job that is ever enrolled.
	ReservedBytes = 64 << 20
)

// WithDefaults fills in the fields that are not set.
func (b Bindings) WithDefaults() Bindings {
	b.CallbackTimeout = cmp.Or(b.CallbackTimeout, longestCallback)
	b.ObserverKey = cmp.Or(b.ObserverKey, "learning-observer-"+b.Scope)
	b.Storage.MaximumRecords = cmp.Or(b.Storage.MaximumRecords, 4096)
	b.Storage.MaximumReservedBytes = cmp.Or(b.Storage.MaximumReservedBytes, 4096*ReservedBytes)
	return b
}

// Approved reports whether there is a calibration, and it is approved.
func (b Bindings) Approved() bool { return b.Calibration != nil && b.Calibration.Approved }

// Check refuses bindings that could not be installed. It contacts nothing.
func (b Bindings) Check() error {
	b = b.WithDefaults()
	err := cmp.Or(
		contracts.CheckTenant(b.Tenant), contracts.CheckName("scope", b.Scope), contracts.CheckID(b.ObserverKey),
		b.Registration.Check(b.Identity), b.SourcePin.Check(),
		contracts.CheckSubject(b.Registration.Observer.PrincipalID),
	)
	switch {
	case err != nil:
		return err
	case b.Executor == nil || b.Observer == nil || b.Source == nil:
		return errors.New("bindings need an executor, an observer and a plan source")
	case b.CallbackTimeout > longestCallback || b.CallbackTimeout.Milliseconds() < int64(b.Registration.Budget.ElapsedMS):
		return errors.New("the callback timeout must be at least the budget's elapsed_ms, and at most 30 seconds")
	case b.Storage.MaximumRecords < 1 || b.Storage.MaximumRecords > 1_000_000 || b.Storage.MaximumReservedBytes < ReservedBytes:
		return errors.New("storage must allow 1 to 1000000 records, and at least 64 MiB")
	case (b.Automation.Trials || b.Automation.Reviews) && !b.Approved():
		return errors.New("automatic trials and reviews need a calibration that is approved")
	case b.Calibration != nil:
		return b.Calibration.Check(b.Registration, b.Identity)
	}
	return nil
}
