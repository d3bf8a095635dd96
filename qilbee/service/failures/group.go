package failures

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// Group is the feed.Consumer that keeps the groups.
func (s Service) Group(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []feed.Item) error {
	b := batch{
		store: s.Gate.Store,
		in:    in,
		code:  map[digest.Digest]contracts.Manifest{},
		rows:  map[string]*storage.Row[record]{},
		taken: map[allowance]int{},
	}
	for _, item := range items {
		if call := item.Call; call != nil && call.State == contracts.StateFailed && call.OfRelease() {
			if err := b.add(ctx, *call); err != nil {
				return err
			}
		}
	}
	var bugs []contracts.FailureGroup
	for _, id := range slices.Sorted(maps.Keys(b.rows)) {
		row := b.rows[id]
		group := row.Value.FailureGroup
		if row.Rank == "" {
			row.Rank = storage.Rank(group.FirstAt)
		}
		row.Put(tx)
		if !row.Exists() && (group.Kind == contracts.FailureBug || group.Kind == contracts.FailurePlatform) {
			notify.Stage(
				tx, contracts.NotifyFailureGroup, contracts.Notification{Namespace: in, Tool: group.Tool, ID: group.ID},
			)
		}
		if group.Kind == contracts.FailureBug && group.Canary == "" {
			bugs = append(bugs, group)
		}
	}
	if len(bugs) == 0 || s.AfterBugs == nil {
		return nil
	}
	return s.AfterBugs(ctx, tx, in, bugs)
}

// batch gathers the failures among some items, so that each artifact is read once, and each group written once.
type batch struct {
	store storage.Store
	in    contracts.Namespace
	code  map[digest.Digest]contracts.Manifest
	rows  map[string]*storage.Row[record]
	taken map[allowance]int
}

// allowance is what maxGroups applies to.
type allowance struct {
	tool    string
	release int
	canary  bool
	kind    contracts.FailureKind
}

func allowanceOf(g contracts.FailureGroup) allowance {
	return allowance{g.Tool, g.Release, g.Canary != "", g.Kind}
}

// add counts a call. One whose records are erased or damaged is grouped by its code alone.
func (b batch) add(ctx context.Context, call contracts.CallSummary) error {
	stored, err := callstore.Calls{Store: b.store}.Find(ctx, b.in, call.ID)
	v := stored.Value
	group := contracts.FailureGroup{Kind: kindOf(call.Code), Code: call.Code}
	if err != nil {
		v = invocation.Invocation{}
	} else if hasPlace(call.Code) || call.Code == "" { // a composite's entry may lack its code
		err = b.classify(ctx, v, &group)
	}
	if err != nil && !isLost(err) {
		return err
	}
	group.Tool, group.Release, group.Canary, group.Artifact = call.Tool, *call.Release, call.Canary, v.Artifact
	r, err := b.recordOf(ctx, group)
	if err != nil {
		return err
	}
	if r.Count == 0 || call.SettledAt.Before(r.FirstAt) {
		r.FirstAt = call.SettledAt
	}
	if call.SettledAt.After(r.LastAt) {
		r.LastAt = call.SettledAt
	}
	r.Count++
	if v.ID != "" && !v.Erased && !v.Recovered {
		r.sample(call.ID, feed.InputKey(v.Request.Input))
	}
	return nil
}

// isLost reports whether a read failed in a way that no retry mends.
func isLost(err error) bool { return storage.IsDamage(err) || errors.Is(err, contracts.NotFound) }

// classify replaces a group with the one that a call's traceback shows, if that can still be read.
func (b batch) classify(ctx context.Context, v invocation.Invocation, group *contracts.FailureGroup) error {
	receipt, err := callstore.Calls{Store: b.store}.ReceiptOf(ctx, v)
	if err != nil || receipt.Error == nil {
		return err
	}
	code, known := b.code[v.Artifact]
	if !known {
		found, err := toolstore.Catalog{Store: b.store}.Artifact(ctx, b.in, v.Request.Tool, string(v.Artifact))
		if err != nil {
			return err
		}
		code, b.code[v.Artifact] = found.Manifest, found.Manifest
	}
	*group = Classify(code, *receipt.Error)
	if lacksChild(receipt, *group) {
		group.Kind = contracts.FailureChild
	}
	return nil
}

// recordOf returns the record that a failure counts in: its group's, or past the limit, an overflow group's.
func (b batch) recordOf(ctx context.Context, group contracts.FailureGroup) (*record, error) {
	group.ID = idOf(group)
	id := rowID(group.Tool, group.ID)
	if row, read := b.rows[id]; read {
		return &row.Value, nil
	}
	row, err := groups.SalvageOne(ctx, b.store, b.in, id)
	if err != nil {
		return nil, err
	}
	if !row.Exists() && (group.Exception != "" || group.Place != "") {
		fits, err := b.take(ctx, allowanceOf(group))
		if err != nil {
			return nil, err
		}
		if !fits {
			group.Exception, group.Place, group.Overflow = "", "", true
			return b.recordOf(ctx, group)
		}
	}
	// A damaged record starts again, as a new one does.
	if r := row.Value; idOf(r.FailureGroup) != group.ID || len(r.Samples) != len(r.Inputs) {
		row.Value = record{FailureGroup: group}
	}
	b.rows[id] = &row.Row
	return &row.Value, nil
}

// take reports whether an allowance has room for one more group, and counts that.
func (b batch) take(ctx context.Context, of allowance) (fits bool, err error) {
	if _, counted := b.taken[of]; !counted {
		rows, err := ofRelease(ctx, b.store, b.in, of.tool, of.release)
		if err != nil {
			return false, err
		}
		for _, row := range rows {
			if allowanceOf(row.Value.FailureGroup) == of {
				b.taken[of]++
			}
		}
	}
	b.taken[of]++
	return b.taken[of] <= maxGroups, nil
}
