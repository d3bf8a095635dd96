package journal

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/journal/rules"
	"github.com/qilbee-tools/platform/internal/transfer"
)

func openNew(t *testing.T) *Journal {
	j := must(Open(t.Context(), filepath.Join(t.TempDir(), "journal.db"), key))
	t.Cleanup(func() { j.Close() })
	return j
}

func TestEachIndexConditionEqualsItsRule(t *testing.T) {
	ctx, j := t.Context(), openNew(t)
	// One entry of each kind, with times below, at and above that of the prune.
	const before = 5
	entries := map[string]rules.Entry{}
	for _, due := range []int64{before - 1, before, before + 1} {
		add := func(entry rules.Entry) {
			entry.DispatchByMS = due
			ticket := contracts.Ticket{Operation: fmt.Sprintf("%+v", entry), Epoch: j.Epoch(), DispatchByMS: due}
			entries[ticket.Operation] = entry
			must(j.Admit(ctx, ticket, ""))
			if entry.Ended {
				must(j.End(ctx, ticket, success(`1`)))
			}
			if entry.Acknowledged {
				stored := executor.Acknowledgement{Operations: []string{ticket.Operation}, Mark: entry.Mark}
				must(0, j.Acknowledge(ctx, stored, time.UnixMilli(entry.AcknowledgedMS)))
			}
		}
		add(rules.Entry{Mark: executor.Unmarked})
		add(rules.Entry{Mark: executor.Unmarked, Ended: true})
		for _, at := range []int64{0, before - 1, before, before + 1} {
			add(rules.Entry{Mark: 7, Ended: true, Acknowledged: true, AcknowledgedMS: at})
		}
	}

	for _, test := range []struct {
		condition string
		argument  int64
		acts      func(rules.Entry) bool
	}{
		{interrupted, executor.Unmarked, func(e rules.Entry) bool {
			return rules.Restart(rules.Facts{Recorded: true, Entry: e}).Write
		}},
		{unacknowledged, executor.Unmarked, func(e rules.Entry) bool {
			_, dropResult := rules.Acknowledge(e, 8, before)
			return dropResult
		}},
		{prunable, before, func(e rules.Entry) bool {
			_, remove := rules.Prune(rules.Horizon{}, e, before)
			return remove
		}},
	} {
		var selected []string
		query := `SELECT operation FROM operations WHERE ` + test.condition
		must(0, j.db.SelectContext(ctx, &selected, query, test.argument))
		for operation, entry := range entries {
			if got, want := slices.Contains(selected, operation), test.acts(entry); got != want {
				t.Errorf("%s is %v of %s, and its rule says %v", test.condition, got, operation, want)
			}
		}
	}

	must(0, j.Prune(ctx, time.UnixMilli(before)))
	if left := len(must(j.Recall(ctx, executor.Position{})).Entries); left != len(entries)-2 {
		t.Errorf("%d of %d entries are left after pruning two", left, len(entries))
	}
}

func TestTheFirstEndingStands(t *testing.T) {
	ctx, j := t.Context(), openNew(t)
	for name, output := range map[string]string{"small": `1`, "large": `"` + strings.Repeat("x", transfer.Small) + `"`} {
		ticket := contracts.Ticket{Operation: name, Epoch: j.Epoch(), DispatchByMS: 1}
		must(j.Admit(ctx, ticket, ""))
		// An acknowledgement of a running entry must not drop the result that is still to come.
		must(0, j.Acknowledge(ctx, executor.Acknowledgement{Operations: []string{name, "unknown"}}, time.Now()))
		must(j.End(ctx, ticket, success(output)))
		must(j.End(ctx, ticket, Ending{Outcome: contracts.OutcomeLost}))
		if got := must(j.Report(ctx, ticket)); string(got.Result.Output) != output {
			t.Errorf("the %s call is %s, with %d bytes of output", name, got.Evidence.Outcome, len(got.Result.Output))
		}
	}
}

func TestTheHorizonNeverFalls(t *testing.T) {
	ctx, j := t.Context(), openNew(t)
	late := contracts.Ticket{Operation: "late", Epoch: j.Epoch(), DispatchByMS: 9}
	early := contracts.Ticket{Operation: "early", Epoch: j.Epoch(), DispatchByMS: 3}
	for _, ticket := range []contracts.Ticket{late, early} {
		must(j.Fence(ctx, ticket, "", NotReceived()))
	}
	for _, ticket := range []contracts.Ticket{late, early} {
		stored := executor.Acknowledgement{Operations: []string{ticket.Operation}, Mark: ticket.DispatchByMS}
		must(0, j.Acknowledge(ctx, stored, time.UnixMilli(0)))
		must(0, j.Prune(ctx, time.Now()))
	}
	admitted, page := must(j.Admit(ctx, late, "")), must(j.Recall(ctx, executor.Position{}))
	if admitted || page.Pruned != 9 {
		t.Errorf("the later ticket is admitted: %v; the highest pruned mark is %d", admitted, page.Pruned)
	}
}
