// Package subscription gives a host the settled calls, releases and decisions of every tenant.
package subscription

import (
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind { return nil }
