package executortest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/wait"
)

// rig runs one check, as a testing.T runs a test.
type rig struct {
	executor.Executor
	Sources
	ctx      context.Context
	target   Target
	restarts bool
	tenant   string
	info     executor.Info
	// running are the operations that were left to run.
	running []contracts.Ticket

	mu      sync.Mutex
	finding Finding
}

const longWait executor.Wait = 60_000

func (t *rig) errorf(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.finding.Faults = append(t.finding.Faults, fmt.Sprintf(format, args...))
}

func (t *rig) fatalf(format string, args ...any) {
	t.errorf(format, args...)
	runtime.Goexit()
}

func (t *rig) check(err error) {
	if err != nil {
		t.fatalf("%v", err)
	}
}

// feature returns the executor as the interface of a feature that it reports.
func feature[Interface any](t *rig) Interface {
	e, ok := t.Executor.(Interface)
	if !ok {
		t.fatalf("the executor reports the feature, and lacks its methods")
	}
	return e
}

// restart does nothing in a check that is listed without it.
func (t *rig) restart() {
	if !t.restarts {
		return
	}
	key := t.info.PublicKey
	t.reopen(t.target.Restart)
	if t.info.PublicKey != key {
		t.fatalf("its signing key changed at a restart")
	}
}

func (t *rig) reopen(hook func(context.Context) (executor.Executor, error)) {
	e, err := hook(t.ctx)
	if err != nil {
		t.finding.Obstacle = err
		runtime.Goexit()
	}
	t.Executor = e
	t.info, err = t.Info(t.ctx)
	t.check(err)
}

// stopRunning keeps a check that ended early from taking the room of the next.
func (t *rig) stopRunning() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), 5*time.Second)
	defer cancel()
	for _, ticket := range t.running {
		_, _ = t.Cancel(ctx, executor.Query{Ticket: ticket})
	}
}

func (t *rig) operation(name string) string { return t.tenant + "/scope/" + name }

func (t *rig) profile() contracts.ProfileSpec {
	profile := contracts.ProfileSpec{Runtime: cmp.Or(t.target.Runtime, t.info.Runtime)}.WithDefaults()
	profile.Limits.WallMS = min(t.info.Ceiling.WallMS, 300_000)
	return profile
}

func (t *rig) describe(source string, profile contracts.ProfileSpec) (executor.Description, error) {
	return t.Describe(t.ctx, executor.DescribeRequest{Tenant: t.tenant, Tool: "tool", Source: source, Profile: profile})
}

// dispatch is a sound one, after any changes, which its ticket then covers.
func (t *rig) dispatch(name, source, input string, changes ...func(*executor.Dispatch)) executor.Dispatch {
	d := executor.Dispatch{Profile: t.profile(), Input: []byte(input), Wait: longWait}
	described, err := t.describe(source, d.Profile)
	if err != nil {
		t.fatalf("describing the source %.60q gave: %v", source, err)
	}
	d.Artifact = contracts.Manifest{
		Namespace: contracts.Namespace{Tenant: t.tenant, Scope: "scope"},
		Tool:      "tool", Kind: contracts.KindTool, Source: source,
		Signature: described.Signature, Packages: described.Packages,
		Policy: contracts.Policy{Rule: contracts.RuleSuite},
	}
	for _, change := range changes {
		change(&d)
	}
	d.Artifact.Profile, d.Artifact.Runtime = t.digest(d.Profile), d.Profile.Runtime
	d.Ticket = contracts.Ticket{
		Operation:    t.operation(name),
		Epoch:        t.info.Epoch,
		DispatchByMS: time.Now().Add(time.Hour).UnixMilli(),
		Artifact:     t.digest(d.Artifact),
		Input:        t.digest(d.Input),
		Profile:      d.Artifact.Profile,
	}
	return d
}

func (t *rig) digest(content any) digest.Digest {
	sum, err := digest.Of(content)
	t.check(err)
	return sum
}

// expect returns a function that requires evidence of an outcome for a ticket.
// An executor need not hold its reply back, so one that should have ended is asked again.
func (t *rig) expect(ticket contracts.Ticket, want contracts.Outcome) func(contracts.Report, error) contracts.Report {
	return func(report contracts.Report, err error) contracts.Report {
		for err == nil && report.Evidence.Outcome == contracts.OutcomeRunning && want != contracts.OutcomeRunning {
			if !wait.Sleep(t.ctx, 20*time.Millisecond) {
				break
			}
			report, err = t.Status(t.ctx, executor.Query{Ticket: ticket, Wait: longWait})
		}
		if err == nil {
			err = report.Accept(t.info.PublicKey, ticket)
		}
		switch got := report.Evidence.Outcome; {
		case errors.Is(err, context.DeadlineExceeded):
			t.fatalf("%s is still not %s", ticket.Operation, want)
		case err != nil:
			t.fatalf("%s has no evidence: %v", ticket.Operation, err)
		case got != want:
			t.fatalf("%s is %q (%+v), want %s", ticket.Operation, got, report.Result.Error, want)
		}
		return report
	}
}

func (t *rig) send(d executor.Dispatch, want contracts.Outcome) contracts.Report {
	return t.expect(d.Ticket, want)(t.Dispatch(t.ctx, d))
}

// start dispatches an operation that runs until it is stopped.
func (t *rig) start(d executor.Dispatch) {
	d.Wait, t.running = 0, append(t.running, d.Ticket)
	t.send(d, contracts.OutcomeRunning)
}

// fails requires that a dispatch ends with a code.
func (t *rig) fails(d executor.Dispatch, outcome contracts.Outcome, want contracts.FailureCode) contracts.Report {
	report := t.send(d, outcome)
	if failure := report.Result.Error; failure == nil || failure.Code != want {
		t.errorf("%s has the error %+v, want the code %s", d.Ticket.Operation, failure, want)
	}
	return report
}

func (t *rig) ask(q executor.Query, want contracts.Outcome) contracts.Report {
	return t.expect(q.Ticket, want)(t.Status(t.ctx, q))
}

func (t *rig) cancel(q executor.Query, want contracts.Outcome) contracts.Report {
	return t.expect(q.Ticket, want)(t.Cancel(t.ctx, q))
}

// acknowledge returns the mark that it gave, which is above any before.
func (t *rig) acknowledge(operations ...string) int64 {
	t.info.Mark += 7
	t.check(t.Acknowledge(t.ctx, executor.Acknowledgement{Operations: operations, Mark: t.info.Mark}))
	return t.info.Mark
}
