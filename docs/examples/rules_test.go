package examples_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// The rules do no I/O and read no clock. Each takes a record and returns the next, for its caller to store.
func Example_invocationRules() {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	call := invocation.Reserve(invocation.Reservation{ID: "order-1"}, now)

	for _, event := range []invocation.Event{
		invocation.Silent{},   // the executor did not answer, so the call may have run
		invocation.Silent{},   // a repeat leaves nothing to store
		invocation.Reported{}, // a reply that the executor did not sign settles nothing
		invocation.Resolve{By: "ann", Reason: "the machine is gone"},
	} {
		step := must(invocation.Apply(call, event, now))
		call = step.Next
		fmt.Printf("%T: %s, store: %t\n", event, call.State, step.Changed)
	}
	// Output:
	// invocation.Silent: pending_or_unknown, store: true
	// invocation.Silent: pending_or_unknown, store: false
	// invocation.Reported: pending_or_unknown, store: true
	// invocation.Resolve: abandoned, store: true
}

// An evaluation has one decision, and only an accepted one is published.
func Example_releaseRules() {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	tool := release.NewTool("greet")
	binding := contracts.Binding{Tool: tool.Name, Policy: tool.Policy, Candidate: digest.Bytes([]byte("a candidate"))}
	open := contracts.Evaluation{ID: "first", Binding: binding, Cases: 1}

	cancelled := must(decision.Cancel(open, "ann", now))
	_, err := decision.Cancel(cancelled, "bob", now)
	fmt.Println("decided twice:", !errors.Is(err, contracts.AlreadyDecided))
	_, err = release.Publish(tool, cancelled, nil, "ann", now)
	fmt.Println(cancelled.Decision.Verdict, "is refused:", errors.Is(err, contracts.DecisionNotAccepted))

	measured := contracts.Usage{WallMS: new(int64(3)), CPUMS: new(int64(2)), MaxRSSBytes: new(int64(1 << 20))}
	passed := []contracts.CaseResult{{Candidate: contracts.CaseRun{Grade: contracts.GradePassed, Usage: measured}}}
	policy := contracts.PolicySpec{Rule: tool.Policy.Rule}
	accepted := must(decision.Conclude(open, policy, passed, contracts.HiddenResults{}, now))
	tool = must(release.Publish(tool, accepted, nil, "ann", now))
	fmt.Println(accepted.Decision.Verdict, "is release", tool.Release.Number)
	// Output:
	// decided twice: false
	// cancelled is refused: true
	// accepted is release 1
}
