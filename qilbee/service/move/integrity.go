package move

import (
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(moves, func(e integrity.Exam, job moveJob) {
			e.Named(job.ID)
			e.Scheduled(job.FinishedAt.IsZero())
		}),
		integrity.Of(moveOutcomes, func(e integrity.Exam, outcome contracts.MoveOutcome) {
			move, _, _ := strings.Cut(e.ID, "/")
			e.Named(move + "/" + addressOf(outcome))
			integrity.Need(e, moves, move)
		}),
		integrity.Of(verdicts, func(e integrity.Exam, id string) { integrity.Need(e, evalstore.Evaluations, id) }),
		integrity.Of(
			approvals, func(e integrity.Exam, id string) { evalstore.NeedAccepted(e, id, digest.Digest(e.ID)) },
		),
		integrity.Of(lateMoves, func(e integrity.Exam, _ struct{}) { registry.NeedTool(e, e.ID) }),
	}
}
