package approval

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(proposals, func(e integrity.Exam, _ struct{}) {
			v := needAccepted(e, decisionOf(proposal{Key: storage.Key{ID: e.ID}}))
			e.Named(proposalID(v))
			e.Want(e.Rank == "" || e.Rank == position(v), "it is out of its place in the list")
		}),
		integrity.Of(declines, verifyDecline),
		integrity.Of(backfills, nil),
	}
}

func verifyDecline(e integrity.Exam, d contracts.Disposition) {
	e.Want(
		d.State == contracts.DecisionDeclined && d.By != "" && d.Reason != "",
		"it does not say who declined, or why",
	)
	v := needAccepted(e, e.ID)
	next, err := toolstore.Releases.SalvageOne(e.Ctx, e.Store, e.In, toolstore.ReleaseID(v.Tool, v.BaselineRelease+1))
	e.Check(err)
	e.Want(next.Value.Decision != e.ID, "its decision was published too")
}

func needAccepted(e integrity.Exam, id string) contracts.Evaluation {
	v := integrity.Read(e, evalstore.Evaluations, id)
	e.Want(release.NeedsApproval(v), "its decision %q is not an accepted one", id)
	return v
}
