package placement

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(executors, func(e integrity.Exam, record registration) {
			e.Check(record.check(e.ID))
			integrity.Need(e, Collections, e.ID)
		}),
		integrity.Of(Collections, func(e integrity.Exam, _ struct{}) {
			e.Scheduled(integrity.Read(e, executors, e.ID).State != contracts.ExecutorRetired)
		}),
	}
}

// NeedPin wants an executor to be registered with this signing key.
func NeedPin(e integrity.Exam, name, publicKey string) {
	record := integrity.Read(e.At(everywhere), executors, name)
	e.Want(record.PublicKey == publicKey, "its signing key is not the one pinned for executor %q", name)
}
