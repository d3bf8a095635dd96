package refserver

import (
	"slices"

	"github.com/qilbee-tools/platform/gateway"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/qilbee/fleet"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/publication"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/qilbee/workshop"
	"github.com/qilbee-tools/platform/refserver/console"
)

// RecordKinds are all that a platform stores, for integrity.Check. A host that
// links the learning runtime adds trials.RecordKinds.
func RecordKinds() []integrity.Kind {
	return slices.Concat(
		access.RecordKinds(), audit.RecordKinds(), fleet.RecordKinds(), toolsecret.RecordKinds(),
		publication.RecordKinds(gateway.Stored), workshop.RecordKinds(), gateway.RecordKinds(), erasure.RecordKinds(),
		console.RecordKinds(),
	)
}
