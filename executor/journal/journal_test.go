package journal

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	_ "github.com/qilbee-tools/platform/internal/seeded"
)

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func success(output string) Ending {
	return Ending{Outcome: contracts.OutcomeSucceeded, Result: contracts.Result{Output: []byte(output)}}
}

// TestNothingRunsTwiceOrAfterItsFence mixes dispatches and queries with every
// way in which a journal can lose its memory.
func TestNothingRunsTwiceOrAfterItsFence(test *testing.T) {
	ctx := test.Context()
	rapid.Check(test, func(t *rapid.T) {
		dir := test.TempDir()
		path, backup := filepath.Join(dir, "journal.db"), []byte(nil)
		j := must(Open(ctx, path, key))
		defer func() { j.Close() }()

		var tickets []contracts.Ticket
		ran, fenced, held := map[contracts.Ticket]bool{}, map[contracts.Ticket]bool{}, map[contracts.Ticket]bool{}
		pick := func(t *rapid.T) contracts.Ticket {
			if len(tickets) == 0 || rapid.IntRange(0, 3).Draw(t, "new") == 0 {
				name, due := strconv.Itoa(len(tickets)), rapid.Int64Range(1, 99).Draw(t, "due")
				tickets = append(tickets, contracts.Ticket{Operation: name, Epoch: j.Epoch(), DispatchByMS: due})
			}
			return tickets[rapid.IntRange(0, len(tickets)-1).Draw(t, "ticket")]
		}
		check := func(t *rapid.T, ticket contracts.Ticket, report contracts.Report) {
			switch outcome := report.Evidence.Outcome; {
			case ran[ticket] && (outcome == contracts.OutcomeNotStarted || outcome == contracts.OutcomeAbsent):
				t.Fatalf("I5: an operation that ran is %s", outcome)
			case held[ticket] != (outcome == contracts.OutcomeRunning):
				t.Fatalf("an operation is %s, and held is %v", outcome, held[ticket])
			case outcome == contracts.OutcomeNotStarted:
				fenced[ticket] = true
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"dispatch": func(t *rapid.T) {
				if ticket := pick(t); must(j.Admit(ctx, ticket, "")) {
					if ran[ticket] || fenced[ticket] {
						t.Fatalf("admitted again: ran %v, fenced %v", ran[ticket], fenced[ticket])
					}
					ran[ticket], held[ticket] = true, true
				}
			},
			"end": func(t *rapid.T) {
				if ticket := pick(t); held[ticket] {
					must(j.End(ctx, ticket, Ending{Outcome: contracts.OutcomeFailed}))
					delete(held, ticket)
				}
			},
			"ask": func(t *rapid.T) {
				ticket := pick(t)
				check(t, ticket, must(j.Report(ctx, ticket)))
			},
			"fence": func(t *rapid.T) {
				ticket := pick(t)
				check(t, ticket, must(j.Fence(ctx, ticket, "", NotReceived())))
			},
			"acknowledge and prune": func(t *rapid.T) {
				stored := executor.Acknowledgement{Operations: []string{pick(t).Operation}}
				must(0, j.Acknowledge(ctx, stored, time.UnixMilli(0)))
				must(0, j.Prune(ctx, time.UnixMilli(rapid.Int64Range(0, 100).Draw(t, "before"))))
			},
			"back up": func(*rapid.T) {
				j.db.MustExecContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
				backup = must(os.ReadFile(path))
			},
			"restart": func(t *rapid.T) {
				if rapid.Bool().Draw(t, "cleanly") {
					must(0, j.Close())
				} else {
					must(0, j.db.Close())
				}
				// In place, so that the file gives no sign of it. With no backup, this wipes it.
				if rapid.Bool().Draw(t, "restore") {
					must(0, os.WriteFile(path, backup, 0o600))
				}
				j = must(Open(ctx, path, key))
				clear(held)
			},
		})
	})
}

func TestWhatSurvivesARestart(t *testing.T) {
	ctx := t.Context()
	for clean, unsent := range map[bool]contracts.Outcome{
		true: contracts.OutcomeNotStarted, false: contracts.OutcomeForgotten,
	} {
		path := filepath.Join(t.TempDir(), "journal.db")
		j := must(Open(ctx, path, key))
		epoch := j.Epoch()
		ticket := func(name string) contracts.Ticket {
			return contracts.Ticket{Operation: name, Epoch: epoch, DispatchByMS: 5}
		}
		must(j.Admit(ctx, ticket("interrupted"), ""))
		must(j.Admit(ctx, ticket("ended"), ""))
		must(j.End(ctx, ticket("ended"), success(`3.0`)))
		if clean {
			j.Close()
		}
		j.db.Close()

		j = must(Open(ctx, path, key))
		must(0, j.Prune(ctx, time.Now())) // nothing is acknowledged, so nothing goes
		for name, want := range map[string]contracts.Outcome{
			"interrupted": contracts.OutcomeLost, "ended": contracts.OutcomeSucceeded, "unsent": unsent,
		} {
			admitted, report := must(j.Admit(ctx, ticket(name), "")), must(j.Report(ctx, ticket(name)))
			got, err := report.Evidence.Outcome, report.Verify(contracts.PublicKey(key), ticket(name))
			if admitted || err != nil || got != want {
				t.Errorf("clean stop %v, %s: admitted %v, %s, %v; want %s", clean, name, admitted, got, err, want)
			}
		}

		must(0, j.Acknowledge(ctx, executor.Acknowledgement{Operations: []string{"ended"}, Mark: 9}, time.UnixMilli(5)))
		report := must(j.Report(ctx, ticket("ended")))
		if report.Verify(contracts.PublicKey(key), ticket("ended")) == nil {
			t.Error("a report whose result was dropped still passes as evidence")
		}
		must(0, j.Prune(ctx, time.Now()))
		report = must(j.Fence(ctx, ticket("ended"), "", NotReceived()))
		if got := report.Evidence.Outcome; got != contracts.OutcomeForgotten {
			t.Errorf("a pruned operation is %s", got)
		}
		if page := must(j.Recall(ctx, executor.Position{})); page.Pruned != 9 || j.Mark() != 9 {
			t.Errorf("after pruning, its mark is %d, and it has pruned up to %d", j.Mark(), page.Pruned)
		}
		if !must(j.Admit(ctx, contracts.Ticket{Operation: "next", Epoch: j.Epoch(), DispatchByMS: 6}, "")) {
			t.Error("the horizon rose above what was pruned")
		}
		j.Close()
	}
}

func TestAnotherFormatIsRefusedByName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal.db")
	j := must(Open(t.Context(), path, key))
	j.db.MustExecContext(t.Context(), `PRAGMA user_version = 99`)
	j.Close()
	_, err := Open(t.Context(), path, key)
	if err == nil || !strings.Contains(err.Error(), "format 99, and this program knows only formats up to 3") {
		t.Errorf("Open = %v", err)
	}
}
