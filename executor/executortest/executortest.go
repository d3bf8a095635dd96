// Package executortest checks an implementation of executor.Executor against
// the contract of that interface. Package sandboxtest checks an isolation.
package executortest

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
)

// Subject is an executor to check, and sources in its language.
type Subject struct {
	// Open starts the executor on the state in dir, which is empty at first. stop stops it cleanly.
	Open func(t *testing.T, dir string) (e executor.Executor, stop func())

	// Echo returns its input, and Random a different value each time. Fail
	// fails, and Hang runs until it is stopped. Invalid cannot be loaded.
	Echo, Random, Fail, Hang, Invalid string
	// Reverse is for an executor with executor.FeatureFiles. It returns
	// a file with the bytes of its argument "file" in reverse order.
	Reverse string
	// Chatter is for one with executor.FeatureEvents. It logs the line "started", reports
	// that it has done 1 of 2 with the message "half", and then runs until it is stopped.
	Chatter string
	// Variable is for one with executor.FeatureEffects. It returns the environment variable that "name" names.
	Variable string
}

// Run runs every check. It skips that of a feature which the executor does not report, or whose source is left out.
func Run(t *testing.T, subject Subject) {
	for name, check := range map[string]func(*rig){
		"Outcomes": outcomes, "RunsOnce": runsOnce, "Mismatches": mismatches, "Fences": fences,
		"Cancel": cancel, "OtherEpochs": otherEpochs, "Acknowledgement": acknowledgement, "Recall": recall,
		"Staging": staging, "ResultFiles": resultFiles, "Events": events, "Effects": effects,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &rig{T: t, Subject: subject}
			r.start(t.TempDir())
			t.Cleanup(func() { r.stop() })
			check(r)
		})
	}
}

type rig struct {
	*testing.T
	Subject
	executor.Executor
	dir  string
	stop func()
	info executor.Info
}

const longWait executor.Wait = 60_000

func (t *rig) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *rig) start(dir string) {
	var err error
	t.dir = dir
	t.Executor, t.stop = t.Open(t.T, dir)
	t.info, err = t.Info(t.Context())
	t.check(err)
}

// feature returns the executor as the interface of one of its features.
func feature[Interface any](t *rig, name executor.Feature, source string) Interface {
	if !slices.Contains(t.info.Features, name) || source == "" {
		t.Skipf("the executor does not report the feature %q, or the subject has no source for it", name)
	}
	e, ok := t.Executor.(Interface)
	if !ok {
		t.Fatalf("the executor reports the feature %q, and lacks its methods", name)
	}
	return e
}

func (t *rig) restart(dir string) {
	t.stop()
	t.start(dir)
}

func (t *rig) profile() contracts.ProfileSpec {
	return contracts.ProfileSpec{
		Runtime: t.info.Runtime,
		Limits:  contracts.Limits{WallMS: min(t.info.Ceiling.WallMS, 300_000)},
	}.WithDefaults()
}

func (t *rig) describe(source string) (executor.Description, error) {
	return t.Describe(t.Context(), executor.DescribeRequest{Tool: "tool", Source: source, Profile: t.profile()})
}

// dispatch is a sound one, after any changes, which its ticket then covers.
func (t *rig) dispatch(operation, source, input string, changes ...func(*executor.Dispatch)) executor.Dispatch {
	t.Helper()
	d := executor.Dispatch{Profile: t.profile(), Input: []byte(input), Wait: longWait}
	described, err := t.describe(source)
	t.check(err)
	d.Artifact = contracts.Manifest{Tool: "tool", Kind: contracts.KindTool, Source: source}
	d.Artifact.Signature = described.Signature
	for _, change := range changes {
		change(&d)
	}
	of := func(content any) digest.Digest {
		sum, err := digest.Of(content)
		t.check(err)
		return sum
	}
	d.Artifact.Profile, d.Artifact.Runtime = of(d.Profile), d.Profile.Runtime
	d.Ticket = contracts.Ticket{
		Operation:    "tenant/scope/" + operation,
		Epoch:        t.info.Epoch,
		DispatchByMS: time.Now().Add(time.Hour).UnixMilli(),
		Artifact:     of(d.Artifact),
		Input:        of(d.Input),
		Profile:      d.Artifact.Profile,
	}
	return d
}

// expect returns a function that requires evidence of an outcome for a ticket.
func (t *rig) expect(ticket contracts.Ticket, want contracts.Outcome) func(contracts.Report, error) contracts.Report {
	return func(report contracts.Report, err error) contracts.Report {
		t.Helper()
		err = errors.Join(err, report.Verify(t.info.PublicKey, ticket))
		if got := report.Evidence.Outcome; err != nil || got != want {
			t.Errorf("%s is %q (%+v, %v), want %s", ticket.Operation, got, report.Result.Error, err, want)
		}
		return report
	}
}

func (t *rig) send(d executor.Dispatch, want contracts.Outcome) contracts.Report {
	t.Helper()
	return t.expect(d.Ticket, want)(t.Dispatch(t.Context(), d))
}

func (t *rig) ask(q executor.Query, want contracts.Outcome) contracts.Report {
	t.Helper()
	return t.expect(q.Ticket, want)(t.Status(t.Context(), q))
}

func (t *rig) cancel(q executor.Query, want contracts.Outcome) {
	t.Helper()
	t.expect(q.Ticket, want)(t.Cancel(t.Context(), q))
}
