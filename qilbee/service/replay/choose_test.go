package replay_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
)

func TestExpiredCallsTakeNoPlaceInAReplay(t *testing.T) {
	s, clock := startAhead(t, rig.Double)
	s.callWith("old", `{"n": 3}`)
	clock.by.Store(int64(time.Hour))
	s.call(4)
	rig.Must(s.Client.SetRetention(s.Context(), "operator", contracts.Retention{KeepMS: 30 * 60_000}))
	sandboxtest.Eventually(t, "the old call has expired", func() bool {
		return rig.Must(s.Client.Status(s.Context(), "old", 0)).PayloadErased
	})
	refused := s.changed(s.Publish(s.propose(rig.Square, "")))
	s.counts(&refused, contracts.ReplayCounts{Changed: 1})
}
