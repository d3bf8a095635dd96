package audit

import (
	"cmp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{integrity.Of(entries, func(e integrity.Exam, entry contracts.AuditEntry) error {
		instant, _, _ := strings.Cut(storage.Rank(entry.At), "-")
		return cmp.Or(
			integrity.Want(strings.HasPrefix(e.ID, instant), "its time is not that of its place in the log"),
			integrity.Want(entry.Action != "", "it names no action"),
		)
	})}
}
