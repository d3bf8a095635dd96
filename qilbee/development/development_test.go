package development_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	_ "github.com/qilbee-tools/platform/internal/seeded"
	"github.com/qilbee-tools/platform/qilbee/development"
)

func drawEvent(t *rapid.T, d contracts.Development) development.Event {
	tokens := func(label string) *int64 { return rapid.Ptr(rapid.Int64Range(0, 70), true).Draw(t, label) }
	report := func(r contracts.WorkerReport) development.Event {
		r.Fence, r.Revision = d.Lease.Fence-rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "staleness"), d.Revision
		return development.Report{Worker: "w", WorkerReport: r, Artifact: "candidate"}
	}
	switch rapid.IntRange(0, 11).Draw(t, "event") {
	case 0, 1:
		return development.Claim{Worker: "w", Term: 10 * time.Second}
	case 2, 3:
		return report(contracts.WorkerReport{Kind: contracts.ReportReserve, MaxTokens: tokens("ceiling")})
	case 4, 5:
		return report(contracts.WorkerReport{Kind: contracts.ReportCandidate, Tokens: tokens("used")})
	case 6:
		return report(contracts.WorkerReport{
			Kind:    contracts.ReportProgress,
			Tokens:  tokens("used"),
			Attempt: rapid.IntRange(0, 3).Draw(t, "attempt"),
		})
	case 7:
		return report(contracts.WorkerReport{Kind: contracts.ReportCancelled})
	case 8:
		return development.Tested{
			Attempt: len(d.Attempts),
			Tally:   contracts.Tally{Passed: rapid.IntRange(0, 1).Draw(t, "passed")},
		}
	case 9:
		return rapid.SampledFrom(
			[]development.Event{development.Cancel{}, development.Resolve{Reason: "why not"}},
		).Draw(t, "person")
	}
	return development.Tick{}
}

func TestGuaranteesHoldInAnyOrderOfEvents(t *testing.T) {
	reached := map[contracts.DevelopmentState]bool{}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			now := time.Unix(1e9, 0)
			d, _ := development.Open(
				contracts.Development{Cases: 1, Budget: contracts.Budget{Attempts: 3, Tokens: 100, TimeMS: 40_000}},
				now,
			)
			for range 50 {
				now = now.Add(time.Second)
				next, _, err := development.Apply(d, drawEvent(t, d), now)
				if (err != nil || d.State.Final()) && !reflect.DeepEqual(next, d) {
					t.Fatalf("a refusal or a final state changed %+v to %+v", d, next)
				}
				checkGrowth(t, d, next)
				checkState(t, next)
				d, reached[next.State] = next, true
			}
		}
	})
	if len(reached) != 7 {
		t.Errorf("the events reached only %v", reached)
	}
}

func checkGrowth(t *rapid.T, before, after contracts.Development) {
	if !slices.Equal(before.History, after.History[:len(before.History)]) ||
		after.Usage.AtLeast < before.Usage.AtLeast {
		t.Fatalf("the history or the usage shrank, from %+v to %+v", before, after)
	}
	for i, attempt := range before.Attempts {
		if attempt.Tokens = after.Attempts[i].Tokens; !attempt.EndedAt.IsZero() &&
			!reflect.DeepEqual(attempt, after.Attempts[i]) {
			t.Fatalf("an attempt that had ended became %+v", after.Attempts[i])
		}
	}
}

func checkState(t *rapid.T, d contracts.Development) {
	passed := slices.ContainsFunc(
		d.Attempts, func(a contracts.DevelopmentAttempt) bool { return a.State == contracts.AttemptPassed },
	)
	fits := d.Usage.Charged != nil && *d.Usage.Charged <= d.Budget.Tokens
	working := d.State == contracts.DevelopmentRunning || d.State == contracts.DevelopmentCancelling
	switch {
	case len(d.Attempts) > d.Budget.Attempts:
		t.Fatalf("there are %d attempts", len(d.Attempts))
	case (d.State == contracts.DevelopmentSucceeded) != (passed && fits), (d.Candidate != "") != (passed && fits):
		t.Fatalf("success is not exactly a pass within budget: %+v", d)
	case d.State == contracts.DevelopmentCancelled && !d.CancelRequested:
		t.Fatalf("it was cancelled unasked: %+v", d)
	case working && development.Due(d).IsZero():
		t.Fatalf("nothing would ever end %+v", d)
	}
}
