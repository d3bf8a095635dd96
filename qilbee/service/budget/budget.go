// Package budget limits evaluations: the error budget that a tool's paired ones spend, how many
// may run a tool's hidden cases, and how many a tenant may have open.
package budget

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

const budgets storage.Table[int] = "error_budget"

// Errors is a tool's error budget. It holds the number of the last attempt since a renewal, in two ways. One
// goes with the baseline's artifact, so that a return to it gains nothing. The
// other lasts until the next publish, so that a rollback or a revocation does not.
type Errors struct {
	ofBaseline, sincePublish storage.Row[int]
	// elsewhere is the most that the baseline's counterparts have had, so that a move gains nothing either.
	elsewhere int
}

// ReadErrors reads a tool's error budget against a baseline.
func ReadErrors(
	ctx context.Context, store storage.Store, in contracts.Namespace, tool contracts.Tool, baseline digest.Digest,
) (b Errors, err error) {
	prefix := fmt.Sprintf("%s/%d/", tool.Name, tool.Renewals)
	if b.ofBaseline, err = budgets.Get(ctx, store, in, prefix+"baseline/"+baseline.Hex()); err != nil {
		return b, err
	}
	if b.sincePublish, err = budgets.Get(ctx, store, in, prefix+"release/"+strconv.Itoa(tool.Published)); err != nil {
		return b, err
	}
	counterparts, err := registry.Catalog{Store: store}.Counterparts(ctx, in, tool.Name, baseline)
	if err != nil {
		return b, err
	}
	for _, counterpart := range counterparts {
		spent, err := budgets.Get(ctx, store, in, prefix+"baseline/"+counterpart.Hex())
		if err != nil {
			return b, err
		}
		b.elsewhere = max(b.elsewhere, spent.Value)
	}
	return b, nil
}

// Attempts is how many have been spent.
func (b Errors) Attempts() int { return max(b.ofBaseline.Value, b.sincePublish.Value, b.elsewhere) }

// Spend stages one more attempt, and returns its number.
func (b Errors) Spend(tx *storage.Tx) int {
	attempt := b.Attempts() + 1
	b.ofBaseline.Value, b.sincePublish.Value = attempt, attempt
	b.ofBaseline.Put(tx)
	b.sincePublish.Put(tx)
	return attempt
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(places, func(e integrity.Exam, p place) {
			in := contracts.Namespace{Tenant: e.In.Tenant, Scope: p.Scope}
			if !p.Replay {
				integrity.Need(e.At(in), evalstore.Evaluations, p.Evaluation)
			}
		}),
		integrity.Of(budgets, func(e integrity.Exam, attempts int) {
			e.Want(attempts > 0, "it counts no attempt")
			tool, _, _ := strings.Cut(e.ID, "/")
			registry.NeedTool(e, tool)
		}),
	}
}
