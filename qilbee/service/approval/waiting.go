package approval

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/storage"
)

// passOver is how many entries that no longer wait one request may read past.
const passOver = 200

var readers = []contracts.Capability{contracts.CanRead, contracts.CanEvaluate, contracts.CanPublish, contracts.CanAudit}

// Waiting lists the accepted revisions that await a person, newest first: a tool's, or with no name, the scope's.
// A page that is not the last may be short.
func (s Service) Waiting(
	ctx context.Context, caller contracts.Principal, scope, tool string, request contracts.PageRequest,
) (page contracts.Page[contracts.Evaluation], err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "evaluation.waiting", readers...)
	if err != nil {
		return page, err
	}
	if err := storage.CheckCursor(request.Cursor); err != nil {
		return page, err
	}
	r := s.records()
	if err := r.backfill(ctx, permit.In); err != nil {
		return page, err
	}
	limit := request.Size() + passOver
	entries, err := r.listed(ctx, permit.In, tool, request.Cursor, limit+1)
	if err != nil {
		return page, err
	}
	var ended []proposal
	for i, entry := range entries {
		if i == limit {
			page.Next = entries[i-1].Rank
			break
		}
		e, err := r.withDisposition(ctx, permit.In, decisionOf(entry))
		if storage.IsDamage(err) || errors.Is(err, contracts.NotFound) {
			continue
		}
		if err != nil {
			return page, err
		}
		if state := stateOf(e); state != contracts.DecisionWaiting {
			if state != contracts.DecisionArchived { // the only state from which it can come to wait again
				ended = append(ended, entry)
			}
			continue
		}
		if len(page.Items) == request.Size() {
			page.Next = entries[i-1].Rank
			break
		}
		page.Items = append(page.Items, decision.ShownTo(caller, e))
	}
	s.unlist(ctx, ended)
	return page, nil
}

// listed reads the entries that have a rank before a cursor, newest first.
func (r Records) listed(
	ctx context.Context, in contracts.Namespace, name, cursor string, limit int,
) (entries []proposal, err error) {
	if name == "" {
		rows, err := proposals.Salvage(ctx, r.Store, storage.Query{
			Index: storage.ByRank, Tenant: in.Tenant, Scope: in.Scope, After: cursor, Reverse: true, Limit: limit,
		})
		for _, row := range rows {
			entries = append(entries, row.Row)
		}
		return entries, err
	}
	tool, err := r.catalog().Tool(ctx, in, name)
	if err != nil {
		return nil, err
	}
	entries, err = r.newestOfEachProposer(ctx, in, tool.Value)
	entries = slices.DeleteFunc(entries, func(p proposal) bool {
		return p.Rank == "" || (cursor != "" && p.Rank >= cursor)
	})
	slices.SortFunc(entries, func(a, b proposal) int { return strings.Compare(b.Rank, a.Rank) })
	return entries, err
}

// unlist spares later readers some entries. If it fails, the next reader tries again.
func (s Service) unlist(ctx context.Context, entries []proposal) {
	if len(entries) == 0 {
		return
	}
	tx := new(storage.Tx)
	for _, entry := range entries {
		entry.Rank = ""
		entry.Put(tx)
	}
	if err := tx.Attempt(ctx, s.Gate.Store); err != nil {
		s.Gate.Log.DebugContext(ctx, "take revisions off the waiting list", "error", err)
	}
}
