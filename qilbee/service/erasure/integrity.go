package erasure

import (
	"strings"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records and the marks that it leaves, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(erasures, func(e integrity.Exam, j job) {
			e.Named(j.Erasure.ID)
			e.Scheduled(!j.Erasure.Ended())
		}),
		integrity.Of(retentions, func(e integrity.Exam, r retention) {
			e.Check(r.Check())
			e.Want(r.Allows(r.KeepMS), "its period is over the operator's ceiling")
			e.Scheduled(r.KeepMS > 0)
		}),
		integrity.Of(storage.Redactions, func(e integrity.Exam, _ []digest.Digest) {
			kind, id, _ := strings.Cut(e.ID, "/")
			integrity.Need(e, storage.Table[any](kind), id)
		}),
	}
}
