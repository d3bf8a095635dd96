package replay

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind { return []integrity.Kind{integrity.Of(replays, verify)} }

func verify(e integrity.Exam, r record) {
	e.Named(recordID(r.Decision, r.Number))
	e.Scheduled(r.Outcome == contracts.ReplayRunning)
	decided := integrity.Read(e, evalstore.Evaluations, r.Decision)
	e.Want(decided.Candidate == r.Candidate && decided.BaselineRelease == r.Release, "it is not about its decision")
	if r.Outcome == contracts.ReplayRunning {
		return
	}
	e.Want(r.Findings != nil && r.Findings.Outcome() == r.Outcome, "its counts do not give its outcome")
	if r.Findings != nil {
		for _, change := range slices.Concat(r.Findings.Changes, r.Findings.Failed) {
			integrity.Need(e, callstore.Invocations, change.Call)
		}
	}
}
