package contracts

import (
	"errors"
	"fmt"
	"slices"
)

// FailureCodes returns the codes that an executor may give with an outcome.
func (o Outcome) FailureCodes() []FailureCode {
	switch o {
	case OutcomeFailed:
		return []FailureCode{
			FailException, FailInvalidInput, FailTimeout, FailMemoryLimit, FailOutputLimit, FailInvalidOutput,
			FailSecretInOutput, FailCrashed, FailStarved, FailKilled, FailStorage,
		}
	case OutcomeNotStarted:
		return []FailureCode{
			FailNotReceived, FailArtifactMismatch, FailInputMismatch, FailProfileMismatch, FailSandbox, FailDiskFull,
			FailExecutorBusy, FailPackages, FailFiles,
		}
	default:
		return nil
	}
}

// Accept is Verify for a report that has just come from an executor. It also refuses one whose result
// contradicts its outcome (I6). Stored reports need only Verify, since earlier versions took such results.
func (r Report) Accept(publicKey string, ticket Ticket) error {
	if err := r.Verify(publicKey, ticket); err != nil {
		return err
	}
	outcome, usage, failure := r.Evidence.Outcome, r.Evidence.Usage, r.Result.Error
	hasOutput := len(r.Result.Output) > 0 && string(r.Result.Output) != "null"
	negative := func(figure *int64) bool { return figure != nil && *figure < 0 }
	switch {
	case failure == nil && outcome == OutcomeFailed:
		return errors.New(`its outcome is "failed", and it has no error`)
	case failure != nil && !slices.Contains(outcome.FailureCodes(), failure.Code):
		return fmt.Errorf("the outcome %.40q cannot have the failure code %.40q", outcome, failure.Code)
	case outcome != OutcomeSucceeded && (hasOutput || len(r.Result.Files) > 0):
		return fmt.Errorf("the outcome %.40q cannot have an output or files", outcome)
	case slices.ContainsFunc([]*int64{usage.WallMS, usage.CPUMS, usage.MaxRSSBytes, &usage.DelayMS}, negative):
		return errors.New("its usage is negative")
	}
	return nil
}
