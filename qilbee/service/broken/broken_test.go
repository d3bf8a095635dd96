package broken_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestARevocationBreaksEachToolAboveUntilItIsShippedAgain(t *testing.T) {
	r, ctx := rig.Start(t), t.Context()
	expect := func(want string) {
		t.Helper()
		sandboxtest.Eventually(t, "the list is"+want, func() bool {
			got := ""
			for _, b := range rig.Must(r.Client.BrokenTools(ctx, contracts.PageRequest{})).Items {
				got += fmt.Sprintf(" %s:%s:%s", b.Tool, b.Cause, b.Child)
			}
			return got == want
		})
	}
	leaf := r.ShipChain()
	qilbeetest.Ship(t, r.Client, "top", rig.Calling("middle"), rig.Two)
	expect("")
	r.Revoke(leaf)
	if b := rig.Must(r.Client.Broken(ctx, "top")); b == nil || b.Artifact != leaf.Artifact || b.Reason == "" {
		t.Fatalf("got %+v", b)
	}
	expect(" leaf:revoked: middle:child_revoked:leaf top:child_revoked:leaf")

	rig.Must(r.Client.Archive(ctx, "top"))
	qilbeetest.Ship(t, r.Client, "leaf", "def run(n: int): return n + n\n", rig.Two)
	expect(" middle:child_revoked:leaf")
	rig.Must(r.Client.Unarchive(ctx, "top"))
	qilbeetest.Ship(t, r.Client, "middle", rig.Calling("leaf"), rig.Two)
	expect(" top:child_revoked:leaf")
}
