package subscription

import (
	"cmp"

	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(entries, func(e integrity.Exam, value entry) {
			e.Within(everywhere)
			e.Scheduled(e.Rank == "")
			e.Want((value.Calls == nil) != (value.Event == nil), "it must have either calls or an event")
			if run := value.Calls; run != nil {
				e.Want(run.First != "" && run.First <= endOf(e, *run), "its calls end before they start")
			}
		}).Light(),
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

// endOf is the latest that a span can end. One of a single call stores no end, and lies within what is published.
func endOf(e integrity.Exam, run span) string {
	if run.Last != "" || run.Items != 0 {
		return run.Last
	}
	watermark, err := feed.Watermark(e.Ctx, e.Store)
	e.Check(err)
	return cmp.Or(watermark, run.First) // a damaged watermark is left to its own exam
}
