package cli_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestLimits(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	qilbeetest.Ship(t, r.Client, "invert", invert, `{"input": {"n": 1}, "expected": 1}`)
	exits(t, 0, "tenant limits operator").says("has no quotas")
	exits(t, 0, "tenant limits acme --cpu 90m --per day --storage 2GiB").says("check the name", "1h30m0s", "2 GiB")
	exits(t, 0, "tenant limits acme --storage none --json").says(`"limit":5400000,"per":"day"`)
	exits(t, 2, "tenant limits acme --calls many").says("whole number")
	exits(t, 2, "tenant limits acme --calls -1").says("from 0 to")

	write(t, "few", numbered(2))
	write(t, "all", numbered(200))
	exits(t, 0, "call invert --each few --id b")
	exits(t, 0, "tenant limits operator --calls 0")
	stopped := exits(t, 2, "call invert --each all --id b").
		says("the batch stopped", "quota of 0 calls a month", "not sent this time", "once the quota has room")
	if states := stopped.states(); !strings.HasPrefix(states, "succeeded succeeded refused") {
		t.Errorf("the states are %s", states)
	}
	exits(t, 0, "tenant limits operator --calls none")
	write(t, "more", numbered(4))
	exits(t, 0, "call invert --each more --id b")
}
