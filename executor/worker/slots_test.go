package worker

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestAFloodLeavesRoomAndYieldsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &slots{total: 4, held: map[string]int{}}
		ctx, cancel := context.WithCancel(t.Context())
		expect := func(flood, quiet int) {
			t.Helper()
			if synctest.Wait(); s.held["flood"] != flood || s.held["quiet"] != quiet {
				t.Errorf("the slots are %v, want %d and %d", s.held, flood, quiet)
			}
		}
		for range 20 {
			go s.take(ctx, "flood")
		}
		expect(3, 0)
		go s.take(ctx, "quiet")
		go s.take(ctx, "quiet")
		expect(3, 1)
		s.free("flood")
		expect(2, 2)
		s.free("quiet")
		expect(3, 1)

		cancel()
		synctest.Wait()
		s.free("flood")
		expect(2, 1)
	})
}
