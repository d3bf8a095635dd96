package usage

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(totals, func(e integrity.Exam, total contracts.UsageTotal) { e.Named(totalID(total)) }),
		integrity.Of(activities, nil),
	}
}
