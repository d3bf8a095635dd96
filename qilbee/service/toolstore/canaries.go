package toolstore

import (
	"context"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// Canaries has each canary's counts and end, apart from its tool's record, which every call guards.
	// An ID is the tool's name, a slash and the canary's ID.
	Canaries storage.Table[contracts.CanaryStatus] = "canary"
	// CanaryStarts counts a scope's canaries in one row. A change that ends some guards it, and so misses none.
	CanaryStarts storage.Table[int] = "canary_starts"
)

// A canary's rank is one of these and its tool's name. One that has ended also has the time of that.
const (
	RunningCanaries = "running/"
	EndedCanaries   = "ended/"
)

// CanaryRow is the record of a canary.
type CanaryRow = storage.Row[contracts.CanaryStatus]

// CanaryID is the ID of an entry in Canaries.
func CanaryID(tool, id string) string { return tool + "/" + id }

// ToolsWithCanaries names a scope's tools that have one running. tx, unless nil, fails if another starts first.
func (c Catalog) ToolsWithCanaries(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace,
) (names []string, err error) {
	if tx != nil {
		starts, err := CanaryStarts.SalvageOne(ctx, c.Store, in, "")
		if err != nil {
			return nil, err
		}
		starts.Guard(tx)
	}
	rows, err := Canaries.Salvage(ctx, c.Store, storage.Query{
		Index:  storage.ByRank,
		Tenant: in.Tenant,
		Scope:  in.Scope,
		Prefix: RunningCanaries,
		Limit:  contracts.MaxCanaries,
	})
	for _, row := range rows {
		// From the rank, so that a damaged value hides no canary.
		names = append(names, strings.TrimPrefix(row.Rank, RunningCanaries))
	}
	return names, err
}

// RunningCanary reads the record of a tool's canary, which it must have. A damaged one is made anew, with no counts.
func (c Catalog) RunningCanary(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool,
) (storage.Salvaged[contracts.CanaryStatus], error) {
	row, err := Canaries.SalvageOne(ctx, c.Store, in, CanaryID(tool.Name, tool.Canary.ID))
	row.Value.Canary, row.Value.Tool, row.Value.Release = *tool.Canary, tool.Name, release.Number(tool)
	return row, err
}

// StageCanaryStart stages a tool that has gained a canary, and returns the canary's record.
func (c Catalog) StageCanaryStart(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool storage.Row[contracts.Tool],
) (status contracts.CanaryStatus, err error) {
	starts, err := CanaryStarts.SalvageOne(ctx, c.Store, in, "")
	if err != nil {
		return status, err
	}
	running, err := c.ToolsWithCanaries(ctx, nil, in)
	if err != nil {
		return status, err
	}
	if len(running) >= contracts.MaxCanaries {
		return status, contracts.LimitExceeded.Errorf(
			"this scope has %d canaries running, which is the limit: promote or stop one", contracts.MaxCanaries,
		)
	}
	name, started := tool.Value.Name, *tool.Value.Canary
	status = contracts.CanaryStatus{Canary: started, Tool: name, Release: release.Number(tool.Value), Evidence: 1}
	row := Canaries.New(in, CanaryID(name, started.ID), status)
	row.Rank = RunningCanaries + name
	starts.Value++
	row.Put(tx)
	starts.Put(tx)
	tool.Put(tx)
	return status, nil
}

// StageCanaryEnd records why a canary ended, with an audit entry. Its caller stages the tool without it.
func StageCanaryEnd(
	tx *storage.Tx, permit access.Permit, row CanaryRow, cause contracts.CanaryCause, reason string,
) contracts.CanaryStatus {
	row.Value.Ended = &contracts.CanaryEnd{Cause: cause, Reason: reason, By: permit.Caller.Subject, At: tx.Now}
	row.Rank = EndedCanaries + row.Value.Tool + "/" + storage.Rank(tx.Now)
	row.Put(tx)
	permit.Action = "canary.end"
	permit.Audit(
		tx,
		row.Value.Tool,
		map[string]string{"canary": row.Value.ID, "cause": string(cause), "reason": reason},
	)
	return row.Value
}

// NoteCanaryEnd is StageCanaryEnd for the canary, if any, that a tool had before a change.
func (c Catalog) NoteCanaryEnd(
	ctx context.Context, tx *storage.Tx, permit access.Permit, before contracts.Tool,
	cause contracts.CanaryCause, reason string,
) error {
	if before.Canary == nil {
		return nil
	}
	row, err := c.RunningCanary(ctx, permit.In, before)
	if err == nil {
		StageCanaryEnd(tx, permit, row.Row, cause, reason)
	}
	return err
}

// EndCanaries ends each canary in a scope for which why gives a reason, and stages its tool.
func (c Catalog) EndCanaries(
	ctx context.Context, tx *storage.Tx, permit access.Permit, cause contracts.CanaryCause,
	why func(contracts.Tool) (reason string, err error),
) error {
	names, err := c.ToolsWithCanaries(ctx, tx, permit.In)
	if err != nil {
		return err
	}
	for _, name := range names {
		tool, err := Tools.SalvageOne(ctx, c.Store, permit.In, name)
		if err != nil {
			return err
		}
		if tool.Value.Canary == nil { // it has just ended, or its tool is damaged and serves nobody
			continue
		}
		reason, err := why(tool.Value)
		if err != nil {
			return err
		}
		if reason == "" {
			continue
		}
		if err := c.NoteCanaryEnd(ctx, tx, permit, tool.Value, cause, reason); err != nil {
			return err
		}
		tool.Value.Canary = nil
		tool.Put(tx)
	}
	return nil
}
