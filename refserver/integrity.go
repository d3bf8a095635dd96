package refserver

import (
	"slices"

	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/approval"
	"github.com/qilbee-tools/platform/qilbee/service/autorepair"
	"github.com/qilbee-tools/platform/qilbee/service/broken"
	"github.com/qilbee-tools/platform/qilbee/service/budget"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/canary"
	"github.com/qilbee-tools/platform/qilbee/service/comparison"
	"github.com/qilbee-tools/platform/qilbee/service/development"
	"github.com/qilbee-tools/platform/qilbee/service/dryrun"
	"github.com/qilbee-tools/platform/qilbee/service/erasure"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/export"
	"github.com/qilbee-tools/platform/qilbee/service/failures"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/limits"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/qilbee/service/move"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/qilbee/service/offboard"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/qilbee/service/policy"
	"github.com/qilbee-tools/platform/qilbee/service/profile"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/qilbee/service/replay"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/qilbee/service/review"
	"github.com/qilbee-tools/platform/qilbee/service/search"
	"github.com/qilbee-tools/platform/qilbee/service/subscription"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/qilbee/service/usage"
	"github.com/qilbee-tools/platform/refserver/console"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are all that a platform stores, for integrity.Check. A host that
// links the learning runtime adds trials.RecordKinds.
func RecordKinds() []integrity.Kind { return RecordKindsWith(nil) }

// RecordKindsWith is RecordKinds for a platform that has Config.Blobs, from which the check reads every file.
func RecordKindsWith(blobs storage.Blobs) []integrity.Kind {
	references := registry.References{
		Decision: evalstore.NeedDecision,
		Policy:   evalstore.NeedPolicy,
		Cases:    suite.NeedCases,
		Indexed:  release.NeedIndexed,
	}
	return slices.Concat(
		access.RecordKinds(),
		audit.RecordKinds(),
		toolsecret.RecordKinds(),
		console.RecordKinds(),
		placement.RecordKinds(),
		profile.RecordKinds(),
		restore.RecordKinds(),
		registry.RecordKinds(references),
		search.RecordKinds(),
		suite.RecordKinds(),
		policy.RecordKinds(),
		evalstore.RecordKinds(export.Recompute),
		budget.RecordKinds(),
		comparison.RecordKinds(),
		release.RecordKinds(),
		approval.RecordKinds(),
		broken.RecordKinds(),
		review.RecordKinds(),
		move.RecordKinds(),
		development.RecordKinds(),
		callstore.RecordKinds(verifyPlan),
		files.RecordKinds(blobs),
		usage.RecordKinds(),
		erasure.RecordKinds(),
		dryrun.RecordKinds(),
		meter.RecordKinds(),
		limits.RecordKinds(),
		offboard.RecordKinds(),
		subscription.RecordKinds(),
		replay.RecordKinds(),
		canary.RecordKinds(),
		failures.RecordKinds(),
		autorepair.RecordKinds(),
		notify.RecordKinds(),
	)
}

func verifyPlan(e integrity.Exam, plan callstore.Plan) {
	placement.NeedPin(e, plan.Executor, plan.PublicKey)
	if plan.Recovered { // the restore may have lost the rest
		return
	}
	profile.NeedSpec(e, plan.Profile)
	registry.NeedArtifact(e, plan.Tool, plan.Artifact)
	if plan.Release > 0 && !plan.Canary {
		registry.NeedRelease(e, plan.Tool, plan.Release, plan.Artifact)
	}
}
