package toolsecret

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(records, func(e integrity.Exam, secret contracts.Secret) { e.Named(secret.Name) }),
	}
}
