package conformance

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// trial is one check in progress. Its methods end the check by panicking with
// an ending, so that a check reads as the list of what must hold.
type trial struct {
	*session
	ctx      context.Context
	scope    string
	hooks    Hooks
	cleanUps []func()

	// These are set by install.
	executor *scripted.Executor
	runtime  contracts.Runtime
	profile  string
}

type ending struct {
	status Status
	detail string
}

func (t *trial) try(steps func()) (status Status, detail string) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case ending:
			status, detail = cause.status, cause.detail
		default:
			status, detail = HarnessError, fmt.Sprintf("the suite panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	steps()
	return Passed, ""
}

// cleanUp runs even after an interrupt, so that no part of the target is left dead.
func (t *trial) cleanUp() {
	var cancel context.CancelFunc
	t.ctx, cancel = context.WithTimeout(context.WithoutCancel(t.ctx), t.Patience)
	defer cancel()
	for _, step := range slices.Backward(t.cleanUps) {
		t.try(step)
	}
}

// require fails the check unless the target did as it must.
func (t *trial) require(holds bool, format string, args ...any) {
	if !holds {
		panic(ending{Failed, fmt.Sprintf(format, args...)})
	}
}

// need ends the check as a harness error, which says nothing of the rule.
func (t *trial) need(err error, what string) {
	if err != nil {
		panic(ending{HarnessError, what + ": " + err.Error()})
	}
}

// setUp runs steps that only prepare a check. If the target fails them, the rule was not put to the test.
func (t *trial) setUp(steps func()) {
	if status, detail := t.try(steps); status != Passed {
		panic(ending{HarnessError, "set-up failed: " + detail})
	}
}

// eventually fails the check unless a condition comes to hold.
func (t *trial) eventually(what string, holds func() bool) {
	for deadline := time.Now().Add(t.Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		t.need(t.ctx.Err(), "interrupted")
		t.require(time.Now().Before(deadline), "after %v, it is still not so that %s", t.Patience, what)
	}
}

// together runs steps at once, and then ends the check as the worst of them did.
func (t *trial) together(count int, step func(i int)) {
	endings := make(chan ending)
	for i := range count {
		go func() {
			status, detail := t.try(func() { step(i) })
			endings <- ending{status, detail}
		}()
	}
	first := ending{status: Passed}
	for range count {
		if e := <-endings; first.status == Passed || e.status == Failed {
			first = e
		}
	}
	if first.status != Passed {
		panic(first)
	}
}

// crash kills the check's part of the target, runs meanwhile, and waits until the target is back.
func (t *trial) crash(meanwhile func()) {
	down := true
	t.cleanUps = append(t.cleanUps, func() {
		if down {
			t.hook(t.hooks.Start, "the start hook")
		}
	})
	t.hook(t.hooks.Kill, "the kill hook")
	meanwhile()
	t.hook(t.hooks.Start, "the start hook")
	down = false
	t.setUp(func() {
		for _, gateway := range t.gateways() {
			t.eventually(gateway.url+" is ready again", func() bool {
				ready, err := gateway.probe("GET /readyz")
				return err == nil && ready.status == http.StatusOK
			})
		}
	})
}

func (t *trial) hook(run func(context.Context) error, name string) {
	ctx, cancel := context.WithTimeout(t.ctx, t.Patience)
	defer cancel()
	t.need(run(ctx), name)
}

// probe makes a request of a target that may accept a connection and never answer.
func (c caller) probe(request string) (answer, error) {
	ctx, cancel := context.WithTimeout(c.t.ctx, c.t.Patience/4)
	defer cancel()
	return c.exchange(ctx, request, nil)
}

// confirmDown makes sure that the kill hook did its work, without which a check would pass unearned.
func (t *trial) confirmDown() {
	t.setUp(func() {
		for _, gateway := range t.gateways() {
			t.eventually("the kill hook has taken effect at "+gateway.url, func() bool {
				answer, err := gateway.probe("GET ~/tools")
				return err != nil || answer.status >= http.StatusInternalServerError
			})
		}
	})
}
