// Package broken keeps the list of tools whose release needs a person: it is revoked, it pins an artifact that is,
// or a move left it behind.
package broken

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/qilbee/service/pins"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// entries are under their tools' names. One is ranked by that while its release is current, and not archived.
const entries storage.Table[contracts.BrokenTool] = "broken_tool"

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct{ Gate access.Gate }

// List lists a scope's broken tools by name. A composite appears a moment after its child is revoked.
func (s Service) List(
	ctx context.Context, caller contracts.Principal, scope string, request contracts.PageRequest,
) (page contracts.Page[contracts.BrokenTool], err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "tool.list", contracts.CanRead)
	if err != nil {
		return page, err
	}
	s.scanOnce(ctx, permit.In)
	query := storage.Query{Index: storage.ByRank, Tenant: permit.In.Tenant, Scope: scope}
	return entries.Page(ctx, s.Gate.Store, query, request)
}

// OfTool is List for one tool, with no delay.
func (s Service) OfTool(
	ctx context.Context, caller contracts.Principal, scope, name string,
) (page contracts.Page[contracts.BrokenTool], err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "tool.read", contracts.CanRead)
	if err != nil {
		return page, err
	}
	tool, err := toolstore.Catalog{Store: s.Gate.Store}.Tool(ctx, permit.In, name)
	if err != nil {
		return page, err
	}
	entry, _, err := update(ctx, s.Gate.Store, permit.In, tool.Value)
	if entry.Rank != "" {
		page.Items = append(page.Items, entry.Value)
	}
	return page, err
}

// StageToolChange keeps the list in step with a change to a tool's release, revocations or archival.
func StageToolChange(
	ctx context.Context, store storage.Store, tx *storage.Tx, in contracts.Namespace, before, next contracts.Tool,
) error {
	if len(next.Revoked) > len(before.Revoked) {
		stageScan(tx, in, storage.NewID())
	}
	return stageUpdate(ctx, store, tx, in, next)
}

func stageUpdate(
	ctx context.Context, store storage.Store, tx *storage.Tx, in contracts.Namespace, tool contracts.Tool,
) error {
	entry, changed, err := update(ctx, store, in, tool)
	if changed {
		entry.Put(tx)
	}
	return err
}

// StageLeftBehind lists a tool that a move could not take off its profile, unless it has had a release since.
func StageLeftBehind(ctx context.Context, store storage.Store, tx *storage.Tx, outcome contracts.MoveOutcome) error {
	tool, err := toolstore.Tools.SalvageOne(ctx, store, outcome.Namespace, outcome.Tool)
	if err != nil || tool.Value.Release == nil || tool.Value.Release.Number != outcome.Release {
		return err
	}
	entry, _, err := update(ctx, store, outcome.Namespace, tool.Value)
	if err != nil || tool.Value.Archived != nil {
		return err
	}
	if entry.Rank == "" || entry.Value.Cause == contracts.BrokenLeftBehind {
		entry.Rank, entry.Value = outcome.Tool, contracts.BrokenTool{
			Tool: outcome.Tool, Release: outcome.Release, Cause: contracts.BrokenLeftBehind,
			Artifact: tool.Value.Release.Artifact, Reason: outcome.Reason,
		}
	}
	tool.Guard(tx)
	entry.Put(tx)
	return nil
}

// update returns a tool's entry as it should be, and whether it is stored otherwise.
func update(
	ctx context.Context, store storage.Store, in contracts.Namespace, tool contracts.Tool,
) (entry storage.Row[contracts.BrokenTool], changed bool, err error) {
	if tool.Release == nil {
		return entry, false, nil
	}
	stored, err := entries.SalvageOne(ctx, store, in, tool.Name)
	if err != nil {
		return entry, false, err
	}
	revoked, err := findRevoked(ctx, store, in, tool)
	if err != nil {
		return entry, false, err
	}
	entry = stored.Row
	if revoked.Cause != "" {
		entry.Value = revoked
	}
	entry.Rank = ""
	if entry.Value.Release == tool.Release.Number && tool.Archived == nil {
		entry.Rank = tool.Name
	}
	return entry, entry.Rank != stored.Rank || entry.Value != stored.Value, nil
}

// findRevoked finds the nearest revoked artifact in a release's tree. It is zero if there is none before any damage.
func findRevoked(
	ctx context.Context, store storage.Store, in contracts.Namespace, tool contracts.Tool,
) (found contracts.BrokenTool, err error) {
	note := func(cause contracts.BreakageCause, child string, revocation *contracts.Revocation) {
		if revocation != nil && found.Cause == "" {
			found = contracts.BrokenTool{
				Tool: tool.Name, Release: release.Number(tool), Cause: cause,
				Child: child, Artifact: revocation.Artifact, Reason: revocation.Reason,
			}
		}
	}
	note(contracts.BrokenRevoked, "", tool.Revocation(tool.Release.Artifact))
	tree := pins.Tree{Catalog: toolstore.Catalog{Store: store}, In: in}
	err = tree.Walk(ctx, tool.Name, tool.Release.Artifact, func(child contracts.Component) error {
		owner, err := toolstore.Tools.SalvageOne(ctx, store, in, child.Tool)
		note(contracts.BrokenChildRevoked, child.Tool, owner.Value.Revocation(child.Artifact))
		return err
	})
	if storage.IsDamage(err) || contracts.IsAny(err, contracts.NotFound) {
		err = nil
	}
	return found, err
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(entries, func(e integrity.Exam, b contracts.BrokenTool) {
			e.Named(b.Tool)
			tool := integrity.Read(e, toolstore.Tools, b.Tool)
			e.Want(e.Rank == "" || b.Release == release.Number(tool), "it lists a release that is not current")
		}),
		integrity.Of(scans, func(e integrity.Exam, s scan) { e.Scheduled(!s.Done) }),
	}
}
