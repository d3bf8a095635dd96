package python_test

import (
	"context"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

func TestACallIsWaitingOnlyIfAllOfItIs(t *testing.T) {
	for name, test := range map[string]struct {
		start   string
		waiting bool
	}{
		"asleep":        {"threading.Thread(target=threading.Event().wait).start()", true},
		"a busy thread": {"threading.Thread(target=hashlib.pbkdf2_hmac, args=('sha256', b'', b'', 2**31 - 1)).start()", false},
		"a busy child":  {"if not os.fork(): any(iter(int, 1))", false},
	} {
		t.Run(name, func(t *testing.T) {
			r, marker := newRig(t, withoutCgroups), sandboxtest.NewMarker()
			source := function("import hashlib, threading\n" + test.start + "\n" + marker.Raise() + ".wait()")
			ctx, cancel := context.WithCancel(t.Context())
			probes, ended := make(chan func() bool, 1), make(chan struct{})
			defer func() { cancel(); <-ended }()
			go func() {
				defer close(ended)
				r.python.Call(ctx, executor.Call{
					Artifact: contracts.Manifest{Source: source, Signature: contracts.Signature{Function: "run"}},
					Profile:  r.profile, Input: []byte(`{}`), Watch: func(waiting func() bool) { probes <- waiting },
				})
			}()
			sandboxtest.Eventually(t, "the tool has started", func() bool { return marker.Raised() && len(probes) > 0 })
			waiting := <-probes
			if test.waiting {
				sandboxtest.Eventually(t, "the call is waiting", waiting)
				return
			}
			for range 5 {
				if waiting() {
					t.Fatal("the call is said to be waiting")
				}
				time.Sleep(40 * time.Millisecond) // sooner, the last answer is given again
			}
		})
	}
}
