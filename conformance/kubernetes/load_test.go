package kubernetes

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// Its calls sleep, so that an executor always has some in flight, and they cost little.
const (
	napSource = "import time\ndef run(seconds: float):\n    time.sleep(seconds)\n    return 'rested'\n"
	napCases  = `{"input": {"seconds": 0}, "expected": "rested"}`
	callers   = 6
)

// load calls a tool without a pause, and fails the test for any call that starts and does not succeed.
type load struct {
	stopped atomic.Bool
	callers sync.WaitGroup
	// unstarted counts the calls that ended as not_started.
	unstarted atomic.Int64

	mu sync.Mutex
	// served counts the calls of each executor.
	served map[string]int
}

// underLoad makes a change, during which every call must succeed. A machine that stalls
// for the time to dispatch leaves a call unstarted too, so the change then gets another try.
func (p *platform) underLoad(t *testing.T, change func(*load)) {
	for range tries {
		l := startLoad(t, p.operator)
		change(l)
		l.stop()
		t.Logf("the calls that succeeded: %v; that never started: %d", l.served, l.unstarted.Load())
		if l.unstarted.Load() == 0 || t.Failed() {
			return
		}
	}
	t.Error("each try dropped a call")
}

func startLoad(t *testing.T, c *client.Client) *load {
	l := &load{served: map[string]int{}}
	t.Cleanup(l.stop)
	request := contracts.CallRequest{
		Tool: "nap", Input: []byte(`{"seconds": 1}`), WaitMS: new(int64(patience / time.Millisecond)),
	}
	for range callers {
		l.callers.Go(func() {
			for !l.stopped.Load() {
				receipt, err := c.Call(t.Context(), client.NewID(), request)
				if err == nil && receipt.State == contracts.StateNotStarted {
					l.unstarted.Add(1)
					continue
				}
				if err != nil || receipt.State != contracts.StateSucceeded {
					t.Errorf("a call was dropped: %v: %+v", err, receipt)
					return
				}
				l.mu.Lock()
				l.served[receipt.Executor]++
				l.mu.Unlock()
			}
		})
	}
	return l
}

// awaitCalls waits until an executor has served a few more.
func (l *load) awaitCalls(t *testing.T, executor string) {
	t.Helper()
	count := func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.served[executor]
	}
	before := count()
	eventually(t, executor+" serves calls", func() bool { return t.Failed() || count() >= before+callers })
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.callers.Wait()
}
