package budget

import (
	"context"
	"fmt"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// Allowance limits the evaluations that run a tool's hidden cases, since each verdict tells a little of them (R6).
// Like the error budget it counts in two ways: by the current artifact, revoked or not, so that releasing
// that again gains nothing, and since the last publish, so that a rollback does not.
type Allowance struct {
	ofArtifact, sincePublish hiddenCount
}

// hiddenCount is one of those counts. Each evaluation in it holds a row of places, in the tool's scope.
type hiddenCount struct {
	used int
	// next is the row for one more. Two evaluations that race for the last place both write it, so one starts again.
	next storage.Row[place]
}

// ReadAllowance reads a tool's Allowance.
func ReadAllowance(
	ctx context.Context, store storage.Store, in contracts.Namespace, tool contracts.Tool,
) (a Allowance, err error) {
	prefix := fmt.Sprintf("%s/%d/", tool.Name, tool.Renewals)
	a.sincePublish, err = countHidden(ctx, store, in, fmt.Sprintf("%srelease/%d/", prefix, tool.Published))
	if err != nil || tool.Release == nil {
		return a, err
	}
	revision, err := registry.Catalog{Store: store}.Counterparts(ctx, in, tool.Name, tool.Release.Artifact)
	if err != nil {
		return a, err
	}
	for _, code := range revision {
		count, err := countHidden(ctx, store, in, prefix+"baseline/"+code.Hex()+"/")
		if err != nil {
			return a, err
		}
		a.ofArtifact.used += count.used
		if code == tool.Release.Artifact {
			a.ofArtifact.next = count.next
		}
	}
	return a, nil
}

// countHidden takes a place whose record or evaluation is damaged as used.
func countHidden(ctx context.Context, store storage.Store, in contracts.Namespace, prefix string) (hiddenCount, error) {
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: prefix, Limit: contracts.MaxHiddenEvaluations}
	rows, err := places.Salvage(ctx, store, query)
	if err != nil {
		return hiddenCount{}, err
	}
	taken := map[string]bool{}
	count := hiddenCount{used: len(rows)}
	for _, row := range rows {
		taken[row.Key.ID] = true
		if row.Value.Replay {
			continue
		}
		holder, err := evalstore.Evaluations.Find(ctx, store, in, row.Value.Evaluation)
		if err != nil && !storage.IsDamage(err) {
			return count, err
		}
		if decision.EndedOnVisible(holder.Value) {
			count.used--
			count.next = row.Row
		}
	}
	for number := 0; count.next.Key.ID == ""; number++ {
		if id := prefix + strconv.Itoa(number); !taken[id] {
			count.next = places.New(in, id, place{})
		}
	}
	return count, nil
}

// Left is how many more evaluations may run the hidden cases.
func (a Allowance) Left() int {
	return max(0, contracts.MaxHiddenEvaluations-max(a.ofArtifact.used, a.sincePublish.used))
}

// Spend stages a place in each count for an evaluation that is starting, or refuses it.
func (a Allowance) Spend(tx *storage.Tx, e contracts.Evaluation) error {
	if a.Left() == 0 {
		return contracts.BudgetExhausted.Errorf(
			"%s is at its limit of %d evaluations on hidden cases against one baseline; "+
				"a key with policy_admin can allow as many again: qilbee policy renew %[1]s",
			e.Tool,
			contracts.MaxHiddenEvaluations,
		)
	}
	a.stage(tx, place{Scope: e.Scope, Evaluation: e.ID})
	return nil
}

// SpendOnReplay is Spend for a replay whose outcome goes to a key that may not read calls (R7).
func (a Allowance) SpendOnReplay(tx *storage.Tx, tool string) error {
	if a.Left() == 0 {
		return contracts.BudgetExhausted.Errorf(
			"%s is at its limit of %d evaluations on hidden cases, and replays for keys that may not read calls, "+
				"against one baseline. Use a key with read, or have one with policy_admin run: qilbee policy renew %[1]s",
			tool, contracts.MaxHiddenEvaluations,
		)
	}
	a.stage(tx, place{Replay: true})
	return nil
}

func (a Allowance) stage(tx *storage.Tx, holder place) {
	a.sincePublish.next.Value, a.ofArtifact.next.Value = holder, holder
	a.sincePublish.next.Put(tx)
	if a.ofArtifact.next.Key.ID != "" { // there is none before the first release
		a.ofArtifact.next.Put(tx)
	}
}
