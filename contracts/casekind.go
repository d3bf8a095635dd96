package contracts

// CaseKind narrows the visible cases of a decision. The empty kind matches all.
type CaseKind string

// The kinds.
const (
	// CasesFailing are those that the candidate did not pass.
	CasesFailing CaseKind = "failing"
	// CasesNew are those that the tool did not hold when the evaluation started.
	CasesNew CaseKind = "new"
	// CasesWon are those that the candidate passed and the baseline failed. No baseline fails every case.
	CasesWon CaseKind = "won"
	// CasesLost are those that the candidate failed and the baseline passed.
	CasesLost CaseKind = "lost"
)

// Is reports whether a case is of a kind.
func (r CaseReport) Is(kind CaseKind) bool {
	ours, theirs := r.Candidate.Grade, GradeFailed
	if r.Baseline != nil {
		theirs = r.Baseline.Grade
	}
	switch kind {
	case CasesFailing:
		return ours != GradePassed
	case CasesNew:
		return r.New
	case CasesWon:
		return ours == GradePassed && theirs == GradeFailed
	case CasesLost:
		return ours == GradeFailed && theirs == GradePassed
	}
	return true
}
