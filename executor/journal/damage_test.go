package journal

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
)

func TestADamagedEntryAffectsOnlyItsCall(t *testing.T) {
	const changed = `%s = CAST(replace(CAST(%[1]s AS TEXT), '%s', '%s') AS BLOB)`
	for name, test := range map[string]struct {
		damage string
		// listed is how many of the four entries can still be collected.
		listed int
	}{
		"evidence that is not JSON": {`evidence = x'ff00'`, 2},
		"another ticket":            {fmt.Sprintf(changed, "evidence", `"dispatch_by_ms":1`, `"dispatch_by_ms":2`), 2},
		"a result that is not JSON": {`result = x'ff00'`, 4},
		"another result":            {fmt.Sprintf(changed, "result", `"logs":""`, `"logs":"x"`), 4},
		"a memo that is not text":   {`result = NULL, memo = CAST(x'ff' AS TEXT)`, 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, path := t.Context(), filepath.Join(t.TempDir(), "journal.db")
			j := must(Open(ctx, path, key))
			tickets := map[string]contracts.Ticket{}
			for _, operation := range []string{"bad ended", "bad running", "good ended", "good running"} {
				tickets[operation] = contracts.Ticket{Operation: operation, Epoch: j.Epoch(), DispatchByMS: 1}
				must(j.Admit(ctx, tickets[operation], "memo"))
			}
			for _, operation := range []string{"bad ended", "good ended"} {
				must(j.End(ctx, tickets[operation], success(`1`)))
			}
			must(j.db.ExecContext(ctx, `UPDATE operations SET `+test.damage+` WHERE operation LIKE 'bad%'`))
			must(0, j.Close())

			j, err := Open(ctx, path, key)
			if err != nil {
				t.Fatal(err)
			}
			defer j.Close()
			for operation, want := range map[string]contracts.Outcome{
				"bad ended":    contracts.OutcomeForgotten,
				"good ended":   contracts.OutcomeSucceeded,
				"good running": contracts.OutcomeLost,
			} {
				got, err := j.Fence(ctx, tickets[operation], "", NotReceived())
				if err != nil || got.Evidence.Outcome != want {
					t.Errorf("%s is %s (%v), want %s", operation, got.Evidence.Outcome, err, want)
				}
			}
			again := contracts.Ticket{Operation: "bad ended", Epoch: j.Epoch(), DispatchByMS: 1}
			if admitted, _ := j.Admit(ctx, again, ""); admitted {
				t.Error("a damaged entry's operation was admitted again")
			}
			page := must(j.Recall(ctx, executor.Position{}))
			must(strictjson.Marshal(page))
			if kept := must(j.Unacknowledged(ctx, "")); len(kept) != test.listed || len(page.Entries) != test.listed {
				t.Errorf("%d are unacknowledged and %d recalled, want %d", len(kept), len(page.Entries), test.listed)
			}
			if first, second := j.NewlyDamaged(), j.NewlyDamaged(); len(first) == 0 || len(second) != 0 {
				t.Errorf("the damage is named as %q, and then as %q", first, second)
			}

			now := time.Now()
			must(0, j.Acknowledge(ctx, executor.Acknowledgement{Operations: []string{"good ended"}, Mark: 1}, now))
			must(0, j.Prune(ctx, now.Add(time.Hour)))
			if got := len(must(j.Recall(ctx, executor.Position{})).Entries); got != test.listed-1 {
				t.Errorf("after pruning one, %d are recalled", got)
			}
		})
	}
}
