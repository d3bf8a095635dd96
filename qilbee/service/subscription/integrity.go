package subscription

import (
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(entries, func(e integrity.Exam, value entry) {
			e.Within(everywhere)
			e.Scheduled(e.Rank == "")
			e.Want((value.Calls == nil) != (value.Event == nil), "it must have either calls or an event")
			if run := value.Calls; run != nil {
				single := run.Last == "" && run.Items == 0
				e.Want(run.First != "" && (single || run.First <= run.Last), "its calls end before they start")
			}
		}),
		integrity.Of(counters, func(e integrity.Exam, _ struct{}) { e.Named("") }),
		integrity.Of(cursors, func(e integrity.Exam, value cursor) {
			if value.After == "" {
				return
			}
			// Ranks only grow, so this holds however late it is read.
			counter, err := counters.SalvageOne(e.Ctx, e.Store, everywhere, "")
			e.Check(err)
			e.Want(value.After < rankOf(counter.Version, 0), "it is ahead of the events")
		}),
	}
}
