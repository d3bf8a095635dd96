package audit

import (
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{integrity.Of(entries, func(e integrity.Exam, entry contracts.AuditEntry) {
		instant, _, _ := strings.Cut(storage.Rank(entry.At), "-")
		e.Want(strings.HasPrefix(e.ID, instant), "its time is not that of its place in the log")
		e.Want(entry.Action != "", "it names no action")
	})}
}
