package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestWaitingCallsRunTogetherAndHoldNoOneUp(t *testing.T) {
	t.Parallel()
	d := startDev(t, t.TempDir())
	// With this limit, all of the calls fit on a machine of 4 GiB.
	limits := contracts.Limits{WallMS: 300_000, MemoryBytes: 64 << 20}
	spec := contracts.ProfileSpec{Runtime: must(client.Collect(d.Executors(t.Context())))[0].Runtime, Limits: limits}
	must(d.CreateProfile(t.Context(), "patient", contracts.ProfileRequest{Spec: spec, Default: true}))
	tenant := func(name string) *client.Client {
		c := must(client.New(client.Config{URL: d.URL, Token: must(d.CreateTenant(t.Context(), name)).Token}))
		qilbeetest.Ship(t, c, "script", script, `{"input": {}, "expected": null}`)
		return c
	}
	first, second, third := tenant("first"), tenant("second"), tenant("third")

	marker := sandboxtest.NewMarker()
	sleepers := map[*client.Client]int{first: 32, second: 6}
	callAll := func(wait time.Duration) (succeeded int) {
		for c, count := range sleepers {
			for i := range count {
				receipt := must(c.Call(t.Context(), fmt.Sprint("sleeper-", i), running(marker.Raise()+".wait()", wait)))
				if receipt.State == contracts.StateSucceeded {
					succeeded++
				}
			}
		}
		return succeeded
	}
	callAll(0)
	sandboxtest.Eventually(t, "all the calls are in the tool", func() bool { return len(marker.Processes()) == 32+6 })
	if got := must(third.Call(t.Context(), "trivial", running("value = 1", long))); string(got.Output) != "1" {
		t.Errorf("beside the sleepers, another tenant's call is %s", got.State)
	}
	marker.Lower()
	if succeeded := callAll(long); succeeded != 32+6 {
		t.Errorf("%d of the sleepers succeeded", succeeded)
	}
}
