package contracts

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Code is the stable name of a refusal. It is itself an error, so that
// errors.Is(err, contracts.NotFound) works on both sides of the wire.
type Code string

// The refusals. A request that got one changed nothing, unless it is OutcomeUnknown or Internal.
// A refusal speaks only for its own request, and not for an earlier one with the same ID (I12).
const (
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	NotFound        Code = "not_found"

	InvalidRequest Code = "invalid_request"
	InvalidInput   Code = "invalid_input"
	InvalidSource  Code = "invalid_source"
	InvalidSchema  Code = "invalid_schema"
	InvalidCases   Code = "invalid_cases"
	LimitExceeded  Code = "limit_exceeded"
	// UnknownFile means that a request names a file which this key cannot read, or which is not stored. Upload it.
	UnknownFile Code = "unknown_file"

	IdempotencyConflict Code = "idempotency_conflict"
	ReleaseMismatch     Code = "release_mismatch"
	ReferenceMismatch   Code = "reference_mismatch"
	NotReleased         Code = "not_released"
	ArtifactRevoked     Code = "artifact_revoked"
	ToolArchived        Code = "tool_archived"
	DecisionNotAccepted Code = "decision_not_accepted"
	DecisionStale       Code = "decision_stale"
	// AlreadyPublished means that a decision did become a release, which is no longer in force.
	AlreadyPublished Code = "already_published"
	AlreadyDecided   Code = "already_decided"
	NoRollbackTarget Code = "no_rollback_target"
	BreakingChange   Code = "breaking_change"
	CasesChanged     Code = "cases_changed"
	// AnswersChanged means that a replay found inputs of real calls which the candidate answers differently (R7).
	AnswersChanged Code = "answers_changed"
	// NotGranted means that a tool needs a permission which an administrator has not given it.
	NotGranted       Code = "not_granted"
	UnknownPolicy    Code = "unknown_policy"
	StillOpen        Code = "still_open"
	LeaseLost        Code = "lease_lost"
	RevisionMismatch Code = "revision_mismatch"
	BudgetExhausted  Code = "budget_exhausted"
	ExecutorInUse    Code = "executor_in_use"
	// QuotaExceeded means that the tenant has used up a quota, which the message names.
	QuotaExceeded Code = "quota_exceeded"
	// CallDeclined means that the platform's host refused a new call, for its own billing or approval.
	CallDeclined Code = "call_declined"
	// Misdirected means that this server does not have the role for the request.
	Misdirected Code = "misdirected"

	Overloaded  Code = "overloaded"
	NoExecutor  Code = "no_executor"
	Unavailable Code = "unavailable"
	// DiskFull means that the database, or the bucket, has no room for a change.
	DiskFull Code = "disk_full"
	// RestorePending means that the database has lost calls, and so cannot say whether an ID was used.
	RestorePending Code = "restore_pending"

	// PackagesUnavailable means that an executor could not get a tool's packages from its index.
	PackagesUnavailable Code = "packages_unavailable"
	// OutcomeUnknown means that the request may or may not have taken effect.
	// Repeating it unchanged is safe, and is how to find out.
	OutcomeUnknown Code = "outcome_unknown"
	Internal       Code = "internal"
)

func (c Code) Error() string { return string(c) }

// Errorf returns a refusal with this code.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Retryf returns a refusal with this code that may have passed in a second.
func (c Code) Retryf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...), RetryAfter: time.Second}
}

// Error is a refusal. Its message is written for the caller, and is safe to send.
type Error struct {
	Code    Code
	Message string
	// RetryAfter is positive when the same request may succeed later.
	RetryAfter time.Duration
	// Replay is set with AnswersChanged. It may hold callers' data, which Message never does.
	Replay *Replay

	// ID is set by a client with OutcomeUnknown. It is the ID to ask after or to repeat, if the request had one.
	ID string
	// Inconclusive is set by a client on a transient failure that may have come before any ID was
	// looked up. The request changed nothing, but an earlier one may have: keep the ID, and repeat it.
	Inconclusive bool
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Code }

// IsAny reports whether err is a refusal with one of the codes.
func IsAny(err error, codes ...Code) bool {
	return slices.ContainsFunc(codes, func(code Code) bool { return errors.Is(err, code) })
}

// Wrap says where an error arose. Unlike with fmt.Errorf, a refusal's own
// message gains the place, and so the caller gets to see it.
func Wrap(err error, place string) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		placed := *refusal
		placed.Message = place + ": " + refusal.Message
		return &placed
	}
	return fmt.Errorf("%s: %w", place, err)
}
