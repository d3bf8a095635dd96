package autorepair_test

import (
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestACallThatHoldsASecretIsInNoPrompt(t *testing.T) {
	r, ctx := newRig(t, &contracts.RepairBudget{}), t.Context()
	must(r.Client.SetSecret(ctx, "EARLY", "planted-1"))
	r.call("good", "plain,y")
	r.call("leaky", "planted-1,z")
	r.fail("bad", "")
	d := r.await(1, opened)
	if calls := contracts.Union(d.Repairs.Calls); !slices.Equal(calls, []string{"bad2", "bad3"}) {
		t.Errorf("its samples are %q", calls)
	}
	must(r.Client.SetSecret(ctx, "LATE", "planted-3"))
	r.startWorker(saying(shouts), saying(broken+"# no change\n"), saying(fixed))
	r.await(1, ended)
	r.expectPrompt(1, []string{"planted-2"}, "planted-1", "planted-3")
	r.expectPrompt(2, []string{"plain,y"}, "planted-1", "planted-3")
	r.expectPrompt(3, []string{"must no longer meet a bug"}, "planted-1", "planted-3")
}
