package worker

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	gib = 1 << 30
	// usual is the default profile's memory limit.
	usual = gib / 2
)

func machine(total, available int64) fstest.MapFS {
	meminfo := fmt.Appendf(nil, "MemTotal: %d kB\nMemFree: 1 kB\nMemAvailable: %d kB\n", total>>10, available>>10)
	return fstest.MapFS{"proc/meminfo": {Data: meminfo}}
}

// scenario runs pretended calls on a scheduler of 8 slots, in virtual time.
type scenario struct {
	*testing.T
	scheduler
}

func schedule(t *testing.T, m *memory, script func(*scenario)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Second) }) // for polling to end
		script(&scenario{t, scheduler{slots: 8, processors: 1, memory: m}})
	})
}

// calls are some calls that are alike. They wait once they have started, unless they are busy.
type calls struct {
	running atomic.Int64
	busy    atomic.Bool
	// Each value sent on end ends a running one, and cancel ends them all.
	end    chan struct{}
	cancel func()
}

func (s *scenario) send(count int, like claim, busy bool) *calls {
	ctx, cancel := context.WithCancel(s.Context())
	sent := &calls{end: make(chan struct{}), cancel: cancel}
	sent.busy.Store(busy)
	for range count {
		go func(c claim) {
			if !s.take(ctx, &c) {
				return
			}
			defer s.free(&c)
			sent.running.Add(1)
			defer sent.running.Add(-1)
			s.watch(&c, func() bool { return !sent.busy.Load() })
			select {
			case <-sent.end:
			case <-ctx.Done():
			}
		}(like)
	}
	s.settle()
	return sent
}

func (s *scenario) sleepers(count int, tenant string, bytes int64) *calls {
	return s.send(count, claim{tenant: tenant, bytes: bytes}, false)
}

func (s *scenario) spinners(count int, tenant string) *calls {
	return s.send(count, claim{tenant: tenant, bytes: usual}, true)
}

func (s *scenario) finish(c *calls, count int) {
	for range count {
		c.end <- struct{}{}
		s.settle()
	}
}

func (s *scenario) settle() {
	time.Sleep(time.Second)
	synctest.Wait()
}

func (s *scenario) expect(c *calls, want int64) {
	s.Helper()
	s.settle()
	if got := c.running.Load(); got != want {
		s.Errorf("%d calls are running, want %d", got, want)
	}
}

func TestAFloodLeavesRoomAndYieldsItsTurn(t *testing.T) {
	schedule(t, readMemory(machine(24*gib, 24*gib)), func(s *scenario) {
		flood := s.spinners(32, "flood")
		s.expect(flood, 6)
		quiet := s.spinners(3, "quiet")
		s.expect(quiet, 2)
		s.finish(flood, 1)
		s.expect(quiet, 3)
		s.finish(quiet, 1)
		s.expect(flood, 6)
	})
}

func TestWaitingCallsThatWillComputeAreBoundedByTheProcessors(t *testing.T) {
	for cpuMS, want := range map[int64]int64{5: 32, 900: 11, 9000: 6} {
		schedule(t, readMemory(machine(24*gib, 24*gib)), func(s *scenario) {
			var learned demand
			learned.note(contracts.Usage{CPUMS: &cpuMS}, contracts.Limits{WallMS: 10_000})
			s.expect(s.send(32, claim{tenant: "a", bytes: usual, demand: &learned}, false), want)
			s.expect(s.sleepers(1, "b", usual), 1)
		})
	}
}

func TestWaitingCallsAreBoundedByMemory(t *testing.T) {
	for name, test := range map[string]struct {
		memory        *memory
		bytes         int64
		first, second int64
	}{
		"a large machine":   {readMemory(machine(24*gib, 24*gib)), usual, 36, 6},
		"a small profile":   {readMemory(machine(4*gib, 4*gib)), gib / 16, 49, 7},
		"a crowded machine": {readMemory(machine(24*gib, gib)), usual, 6, 2},
		"a small machine":   {readMemory(machine(gib, gib)), usual, 6, 2},
		"a large profile":   {readMemory(machine(24*gib, 24*gib)), 16 * gib, 6, 2},
		"an unknown memory": {readMemory(fstest.MapFS{}), usual, 6, 2},
		"a given number":    {nil, usual, 6, 2},
	} {
		t.Run(name, func(t *testing.T) {
			schedule(t, test.memory, func(s *scenario) {
				s.expect(s.sleepers(60, "first", test.bytes), test.first)
				s.expect(s.sleepers(60, "second", test.bytes), test.second)
			})
		})
	}
}

func TestAFirstCallStartsWhileMemoryIsReallyFree(t *testing.T) {
	files := machine(8*gib, 7*gib)
	schedule(t, readMemory(files), func(s *scenario) {
		s.expect(s.sleepers(20, "first", usual), 12)
		s.expect(s.sleepers(20, "second", usual), 2)
		for tenant := range 12 {
			s.expect(s.sleepers(2, fmt.Sprint(tenant), usual), 1)
		}
		late := s.sleepers(1, "late", usual)
		s.expect(late, 0)
		s.mu.Lock()
		files["proc/meminfo"] = machine(8*gib, 8*gib)["proc/meminfo"]
		s.mu.Unlock()
		s.expect(late, 1)
	})
}

func TestOneTenantsSleepersKeepNoOthersCallFromStarting(t *testing.T) {
	schedule(t, readMemory(machine(8*gib, 7*gib)), func(s *scenario) {
		s.sleepers(100, "small", usual)
		s.expect(s.sleepers(1, "large", 16*gib), 1)
	})
}

func TestSmallCallsDoNotStarveALargeOne(t *testing.T) {
	schedule(t, readMemory(machine(8*gib, 7*gib)), func(s *scenario) {
		small := s.sleepers(100, "small", usual)
		second := s.sleepers(100, "second", usual)
		large := s.sleepers(1, "large", 16*gib)
		for tenant := range 10 {
			s.expect(s.sleepers(1, fmt.Sprint(tenant), usual), 1)
		}
		s.expect(large, 0)
		s.finish(second, 1)
		s.expect(large, 1)
		s.expect(small, 12)
	})
}

func TestACancelledLargeCallKeepsNoneBack(t *testing.T) {
	schedule(t, readMemory(machine(8*gib, 7*gib)), func(s *scenario) {
		small := s.sleepers(100, "small", usual)
		s.sleepers(2, "second", usual)
		large := s.sleepers(1, "large", 16*gib)
		s.finish(small, 2)
		s.expect(small, 10)
		large.cancel()
		s.expect(small, 12)
	})
}

func TestCompositesLeaveRoomForTheirChildren(t *testing.T) {
	for bytes, want := range map[int64][2]int64{usual: {21, 15}, 16 * gib: {6, 6}} {
		schedule(t, readMemory(machine(24*gib, 24*gib)), func(s *scenario) {
			s.expect(s.send(100, claim{tenant: "a", depth: 1, bytes: bytes}, false), want[0])
			s.expect(s.sleepers(100, "a", usual), want[1])
		})
	}
}

func TestCallsThatWakeTakeSlotsAgain(t *testing.T) {
	schedule(t, readMemory(machine(24*gib, 24*gib)), func(s *scenario) {
		woken := s.sleepers(20, "flood", usual)
		woken.busy.Store(true)
		s.expect(s.spinners(1, "flood"), 0)
		s.expect(s.spinners(3, "quiet"), 2)
	})
}
