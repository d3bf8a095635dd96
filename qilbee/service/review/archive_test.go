package review_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func TestReviewsPauseWhileAToolIsArchived(t *testing.T) {
	r := rig.Start(t)
	qilbeetest.Ship(t, r.Client, "f", rig.Double, rig.Two)
	rig.Must(r.Client.Archive(t.Context(), "f"))
	rig.Must(r.Client.SetPolicy(t.Context(), "f", reviewOn(r, rig.Three)))
	sandboxtest.Eventually(t, "no review is due", func() bool {
		in := contracts.Namespace{Tenant: "operator", Scope: "default"}
		return rig.Must(storage.Table[any]("tool_review_job").Find(t.Context(), r.Config.Store, in, "f")).Due.IsZero()
	})
	undone := time.Now().Truncate(time.Second)
	rig.Must(r.Client.Unarchive(t.Context(), "f"))
	if review := firstReview(r); review.Verdict != contracts.VerdictAccepted || review.StartedAt.Before(undone) {
		t.Errorf("the first review is %+v", review)
	}
}
