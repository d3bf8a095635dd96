package refserver

import (
	"slices"

	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/publication"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/qilbee/service/usage"
	"github.com/qilbee-tools/platform/qilbee/workshop"
	"github.com/qilbee-tools/platform/refserver/console"
)

// RecordKinds are all that a platform stores, for integrity.Check. A host that
// links the learning runtime adds trials.RecordKinds.
func RecordKinds() []integrity.Kind {
	return slices.Concat(
		access.RecordKinds(), audit.RecordKinds(), toolsecret.RecordKinds(), console.RecordKinds(),
		placement.RecordKinds(), profile.RecordKinds(), restore.RecordKinds(),
		publication.RecordKinds(), workshop.RecordKinds(),
		callstore.RecordKinds(verifyPlan), usage.RecordKinds(), erasure.RecordKinds(),
	)
}

func verifyPlan(e integrity.Exam, plan callstore.Plan) {
	placement.NeedPin(e, plan.Executor, plan.PublicKey)
	if plan.Recovered { // the restore may have lost the rest
		return
	}
	profile.NeedSpec(e, plan.Profile)
	registry.NeedArtifact(e, plan.Tool, plan.Artifact)
	if plan.Release > 0 {
		registry.NeedRelease(e, plan.Tool, plan.Release, plan.Artifact)
	}
}
