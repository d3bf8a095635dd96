package chaos_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// judge holds a final receipt to the ledger. The tag is its input's, if that is known.
func (l *workload) judge(r contracts.Receipt, tag string) {
	seen := l.tallies.of(r.ID)
	if !agrees(r, seen, tag) {
		l.violation(falseReceipt, r.ID, "the ledger has %+v, and the receipt is %s", seen, show(r))
	}
	// Only a revision that was accepted is known.
	revision, _ := l.revisions.Load(r.ArtifactDigest)
	if seen.starts > 0 && r.Evaluation == "" && revision != seen.revision {
		const format = "revision %s ran, and not %v, which is that of %s"
		l.violation(falseReceipt, r.ID, format, seen.revision, revision, show(r))
	}
	if artifact, _ := l.canaries.Load(r.Canary); r.Canary != "" && artifact != r.ArtifactDigest {
		l.violation(falseReceipt, r.ID, "the canary's artifact is %v, and the receipt is %s", artifact, show(r))
	}
}

func agrees(r contracts.Receipt, seen tally, tag string) bool {
	switch r.State {
	case contracts.StateSucceeded:
		effects := int32(1)
		if r.Playback != nil { // it was not told its ID
			return r.Evaluation != "" && seen.dispatches == 1 && seen.effects == 0
		}
		if r.Tool == pureTool {
			effects = 0
		}
		return seen.dispatches == 1 && seen.starts == 1 && seen.effects == effects && r.Logs == seen.revision+"\n" &&
			(tag == "" || r.Tool == fileTool || string(r.Output) == `"`+tag+`"`)
	case contracts.StateFailed: // as when a partition keeps a tool from the server
		return r.Tool != scriptedTool && seen.starts == 1
	case contracts.StateNotStarted: // a sandbox may have been asked for, and not have come up
		return seen.effects == 0 && (seen.starts == 0 || (r.Error != nil && r.Error.Code == contracts.FailSandbox))
	case contracts.StateCancelled: // which may come between a sandbox's effect and its end
		return r.CancelRequested && (seen.effects == 0 || r.Tool != scriptedTool)
	case contracts.StateAbandoned:
		return r.Usage == contracts.Usage{} || r.Tool == compositeTool
	default:
		return false
	}
}

// verifyReceipts reads the receipt of every ID that was sent or dispatched.
func (l *workload) verifyReceipts() {
	l.verifyDenials()
	for _, r := range l.releases {
		r.verify()
	}
	l.each(len(l.calls), func(i int) {
		c := l.calls[i]
		if c.givenUp {
			return
		}
		wasFinal := c.final != 0
		r := l.observe(c, func(ctx context.Context, via *client.Client) (contracts.Receipt, error) {
			return via.Status(ctx, c.id, 0)
		})
		if r.ID == "" {
			return
		}
		if wasFinal || !r.State.Final() { // observe has judged the rest, and an effect may have come since
			l.judge(r, c.id)
		}
		l.verifyEvidence(r, l.verifyChildren(r))
		l.account(r, "")
		if c.tool == fileTool {
			l.verifyFiles(c, r)
		}
	})

	// The rest are those of evaluations and replays, which have not been judged yet.
	others := l.tallies.dispatchedIDs(func(id string) bool { _, read := l.settled[id]; return !read })
	deadline := time.Now().Add(stalled)
	l.each(len(others), func(i int) {
		r, found := l.read(others[i])
		// A replay goes on in the background, though its publish has lost a race.
		for found && r.Replay && !r.State.Final() && time.Now().Before(deadline) {
			time.Sleep(200 * time.Millisecond)
			r, found = l.read(others[i])
		}
		switch {
		case !found:
		case r.Evaluation == "" && !r.Replay:
			l.violation(falseReceipt, r.ID, "it was dispatched, and no caller or parent has it: %s", show(r))
		default:
			l.judge(r, "")
			l.verifyEvidence(r, false)
			l.account(r, "in an evaluation or a replay")
		}
	})
}

func (l *workload) read(id string) (_ contracts.Receipt, found bool) {
	r, err := persist(l.world, func(ctx context.Context, via *client.Client) (contracts.Receipt, error) {
		return via.Status(ctx, id, 0)
	})
	l.steps.Add(1)
	if err != nil {
		l.violation(lostWrite, id, "it was reserved, and its receipt gives %v", err)
	}
	return r, err == nil
}

// verifyChildren checks I11, and reports whether any child was abandoned.
func (l *workload) verifyChildren(parent contracts.Receipt) (abandoned bool) {
	succeeded := 0
	for i, id := range parent.Children {
		child, found := l.read(id)
		if !found {
			continue
		}
		l.judge(child, parent.ID+"/"+string(rune('1'+i)))
		l.verifyEvidence(child, false)
		l.account(child, "as a child")
		if child.Parent != parent.ID || child.Canary != "" {
			l.violation(falseReceipt, id, "%s lists %s", parent.ID, show(child))
		}
		if child.State == contracts.StateSucceeded {
			succeeded++
		}
		abandoned = abandoned || child.State == contracts.StateAbandoned
	}
	if parent.Tool == compositeTool && parent.State == contracts.StateSucceeded &&
		(succeeded != 2 || len(parent.Children) != 2) {
		l.violation(falseReceipt, parent.ID, "%d children succeeded, and the receipt is %s", succeeded, show(parent))
	}
	return abandoned
}

// verifyFiles reads back the file that a call was given, and the one that it returned (S5).
func (l *workload) verifyFiles(c *call, r contracts.Receipt) {
	files, reversed := map[contracts.File][]byte{c.given(): c.content()}, c.content()
	slices.Reverse(reversed)
	if r.State == contracts.StateSucceeded {
		if len(r.Files) != 1 {
			l.violation(falseReceipt, c.id, "it has no file, or too many: %s", show(r))
			return
		}
		files[r.Files[0]] = reversed
	}
	for file, want := range files {
		got, err := persist(l.world, func(ctx context.Context, via *client.Client) ([]byte, error) {
			var content bytes.Buffer
			err := via.Download(ctx, file, &content) // which checks the digest
			return content.Bytes(), err
		})
		switch {
		case errors.Is(err, contracts.NotFound):
			l.violation(lostWrite, c.id, "its file %+v is gone", file)
		case err != nil || !bytes.Equal(got, want):
			l.violation(falseReceipt, c.id, "its file %+v has other bytes: %v", file, err)
		}
		l.done.add("files read back", 1)
	}
}

// verifyEvidence checks that a receipt says what its executor signed, and that a fault explains an abandoned call.
func (l *workload) verifyEvidence(r contracts.Receipt, childAbandoned bool) {
	if childAbandoned && r.State == contracts.StateAbandoned {
		return
	}
	executor := l.executor(r.Executor)
	if !signed(r, executor.key) {
		l.violation(falseReceipt, r.ID, "its executor did not sign %s", show(r))
	} else if r.State == contracts.StateAbandoned && !executor.mayHaveLost(r) &&
		(l.tallies.of(r.ID).starts > 0 || !l.fencedTooLate(r)) {
		l.violation(falseReceipt, r.ID, "no fault can have lost %s", show(r))
	}
}

func signed(r contracts.Receipt, key string) bool {
	if r.Evidence == nil || !strings.HasSuffix(r.Evidence.Operation, "/"+r.ID) ||
		r.Evidence.Artifact != r.ArtifactDigest {
		return false
	}
	// What a parent returned is withheld if a child did not finish.
	if r.State == contracts.StateFailed && r.Error != nil && r.Error.Code == contracts.FailChildUnfinished {
		return r.Evidence.CheckSignature(key) == nil
	}
	if lost(r) {
		return r.State == contracts.StateAbandoned && r.Evidence.CheckSignature(key) == nil
	}
	return string(r.State) == string(r.Evidence.Outcome) &&
		contracts.Report{Evidence: *r.Evidence, Result: r.Result}.Verify(key, r.Evidence.Ticket) == nil
}

// mayHaveLost reports whether a call was open near a blackout. The slack is for
// a gateway whose clock is skewed, or that was paused with an old epoch in hand.
func (p *part) mayHaveLost(r contracts.Receipt) bool {
	const slack = 25 * time.Second
	return slices.ContainsFunc(p.blackouts, func(b [2]time.Time) bool {
		return r.ReservedAt.Before(b[1].Add(slack)) && r.SettledAt.After(b[0].Add(-slack))
	})
}

// fencedTooLate reports whether later calls may have been pruned by the time that the executor was asked about this one.
// A gateway whose clock is set back asks late, and dates the answer early.
func (w *world) fencedTooLate(r contracts.Receipt) bool {
	skewed := slices.ContainsFunc(w.gateways, func(p *part) bool { return p.mayHaveLost(r) })
	return r.Evidence.Outcome == contracts.OutcomeForgotten &&
		(skewed || r.SettledAt.After(time.UnixMilli(r.Evidence.DispatchByMS).Add(retention)))
}

// reportLostCalls ends a run in which the platform has stopped, having found that its database lost calls.
func (l *workload) reportLostCalls() {
	defer l.abort()
	l.violation(lostWrite, "the database", "the platform has found that it lost calls, and takes no more")
	l.mu.Lock()
	calls := slices.Clone(l.calls)
	l.mu.Unlock()
	l.each(len(calls), func(i int) {
		calls[i].mu.Lock()
		reserved := calls[i].reservedAt != 0
		calls[i].mu.Unlock()
		if reserved {
			l.read(calls[i].id)
		}
	})
}
