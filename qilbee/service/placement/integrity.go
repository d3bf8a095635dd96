package placement

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(executorstore.Records, func(e integrity.Exam, record executorstore.Record) {
			e.Check(record.Check(e.ID))
			integrity.Need(e, executorstore.Collections, e.ID)
		}),
		integrity.Of(executorstore.Collections, func(e integrity.Exam, _ struct{}) {
			e.Scheduled(integrity.Read(e, executorstore.Records, e.ID).MayKeepResults())
		}),
	}
}

// NeedPin wants an executor to be registered with this signing key.
func NeedPin(e integrity.Exam, name, publicKey string) {
	record := integrity.Read(e.At(contracts.Namespace{}), executorstore.Records, name)
	e.Want(record.PublicKey == publicKey, "its signing key is not the one pinned for executor %q", name)
}
