package usage

import (
	"path"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(totals, func(e integrity.Exam, total contracts.UsageTotal) { e.Named(totalID(total)) }),
		integrity.Of(activities, nil),
		integrity.Of(postings, func(e integrity.Exam, p posting) {
			for _, g := range p {
				for _, s := range g.Spans {
					verifyIndexed(e, g.class, s.first())
					verifyIndexed(e, g.class, s.Last)
				}
			}
		}),
	}
}

func verifyIndexed(e integrity.Exam, c class, position string) {
	call := integrity.Read(e, feed.Entries, feed.ListPrefix(false)+position).Call
	e.Want(call != nil && termsOf(*call)[path.Dir(e.ID)+"/"] == c, "it does not agree with the entry at %s", position)
}
