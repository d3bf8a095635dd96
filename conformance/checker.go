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
	"github.com/qilbee-tools/platform/internal/wait"
)

// checker runs one check, as a testing.T runs a test. Its methods end the check by
// panicking with a checkEnd, so that a check reads as the list of what must hold.
type checker struct {
	*session
	ctx      context.Context
	scope    string
	hooks    Hooks
	cleanUps []func()
	// operator has the target's own key. admin administers the check's tenant, and stranger another.
	operator, admin, stranger caller

	// These are set by install.
	executor *scripted.Executor
	runtime  contracts.Runtime
	profile  string
}

type checkEnd struct {
	status Status
	detail string
}

func (s *session) newChecker(ctx context.Context, scope string) *checker {
	t := &checker{session: s, ctx: ctx, scope: scope}
	t.operator, t.admin, t.stranger = t.as(s.Token), t.as(s.adminToken), t.as(s.strangerToken)
	return t
}

func (t *checker) try(steps func()) (end checkEnd) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case checkEnd:
			end = cause
		default:
			end = checkEnd{HarnessError, fmt.Sprintf("the suite panicked: %v\n%s", cause, debug.Stack())}
		}
	}()
	steps()
	return checkEnd{status: Passed}
}

// cleanUp runs even after an interrupt, so that no part of the target is left dead.
func (t *checker) cleanUp() {
	var cancel context.CancelFunc
	t.ctx, cancel = context.WithTimeout(context.WithoutCancel(t.ctx), t.Patience)
	defer cancel()
	for _, step := range slices.Backward(t.cleanUps) {
		t.try(step)
	}
}

// require fails the check unless the target did as it must.
func (t *checker) require(holds bool, format string, args ...any) {
	if !holds {
		panic(checkEnd{Failed, fmt.Sprintf(format, args...)})
	}
}

// need ends the check as a harness error, which says nothing of the rule.
func (t *checker) need(err error, what string) {
	if err != nil {
		panic(checkEnd{HarnessError, what + ": " + err.Error()})
	}
}

// setUp runs steps that only prepare a check. If the target fails them, the rule was not put to the test.
func (t *checker) setUp(steps func()) {
	if end := t.try(steps); end.status != Passed {
		panic(checkEnd{HarnessError, "set-up failed: " + end.detail})
	}
}

// eventually fails the check unless a condition comes to hold.
func (t *checker) eventually(what string, holds func() bool) {
	held, _ := wait.Poll(t.ctx, t.Patience, 50*time.Millisecond, func() (bool, bool, error) {
		held := holds()
		return held, held, nil
	})
	if !held {
		t.need(t.ctx.Err(), "interrupted")
	}
	t.require(held, "after %v, it is still not so that %s", t.Patience, what)
}

// together runs steps at once, and then ends the check as the worst of them did.
func (t *checker) together(count int, step func(i int)) {
	endings := make(chan checkEnd)
	for i := range count {
		go func() { endings <- t.try(func() { step(i) }) }()
	}
	first := checkEnd{status: Passed}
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
func (t *checker) crash(meanwhile func()) {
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

func (t *checker) hook(run func(context.Context) error, name string) {
	ctx, cancel := context.WithTimeout(t.ctx, t.Patience)
	defer cancel()
	t.need(run(ctx), name)
}

// confirmDown makes sure that the kill hook did its work, or the check would pass with no crash.
func (t *checker) confirmDown() {
	t.setUp(func() {
		for _, gateway := range t.gateways() {
			t.eventually("the kill hook has taken effect at "+gateway.url, func() bool {
				answer, err := gateway.probe("GET ~/tools")
				return err != nil || answer.status >= http.StatusInternalServerError
			})
		}
	})
}
