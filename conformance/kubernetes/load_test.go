package kubernetes

import (
	"fmt"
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

// load calls a tool without a pause, and fails the test for any call that does not succeed.
type load struct {
	stopped atomic.Bool
	callers sync.WaitGroup

	mu sync.Mutex
	// served counts the calls of each executor.
	served map[string]int
}

func startLoad(t *testing.T, c *client.Client) *load {
	l := &load{served: map[string]int{}}
	t.Cleanup(l.stop)
	request := contracts.CallRequest{
		Tool: "nap", Input: []byte(`{"seconds": 1}`), WaitMS: new(int64(patience / time.Millisecond)),
	}
	for caller := range callers {
		l.callers.Go(func() {
			for i := 0; !l.stopped.Load(); i++ {
				receipt, err := c.Call(t.Context(), fmt.Sprint("nap-", caller, "-", i), request)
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
