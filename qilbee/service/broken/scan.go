package broken

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

// scans are the jobs that look at each tool of a scope. A revocation starts one, since any tool may pin its artifact.
const scans storage.Table[scan] = "broken_scan"

const (
	// firstScan is the ID of the scan that finds what was revoked by a version that kept no list.
	firstScan    = "first"
	toolsPerStep = 100
)

type scan struct {
	// After is the last tool that has been looked at.
	After string `json:"after,omitzero"`
	Done  bool   `json:"done,omitzero"`
}

func stageScan(tx *storage.Tx, in contracts.Namespace, id string) {
	job := scans.New(in, id, scan{})
	job.Due = tx.Now
	job.Put(tx)
}

// scanOnce starts a scope's first scan, unless it has had it or has no tools. If it fails, the next reader tries again.
func (s Service) scanOnce(ctx context.Context, in contracts.Namespace) {
	store := s.Gate.Store
	err := storage.Transact(ctx, store, func(tx *storage.Tx) error {
		job, err := scans.SalvageOne(ctx, store, in, firstScan)
		if err != nil || job.Exists() {
			return err
		}
		tools, err := toolstore.Tools.Salvage(ctx, store, storage.Query{Tenant: in.Tenant, Scope: in.Scope, Limit: 1})
		if len(tools) > 0 {
			stageScan(tx, in, firstScan)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.Gate.Log.WarnContext(ctx, "start to look for broken tools", "error", err)
	}
}

// Run carries out due scans until ctx ends.
func (s Service) Run(ctx context.Context) {
	lease.Runner[scan]{
		Store: s.Gate.Store, Table: scans, Work: s.scanAll, Term: 10 * time.Second, Parallel: 2, PerTenant: 1,
		Log: s.Gate.Log, Paused: s.Gate.Paused,
	}.Run(ctx)
}

func (s Service) scanAll(ctx context.Context, job *lease.Lease[scan]) error {
	in := contracts.Namespace{Tenant: job.Row.Key.Tenant, Scope: job.Row.Key.Scope}
	for {
		query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, After: job.Row.Value.After, Limit: toolsPerStep}
		tools, err := toolstore.Tools.Salvage(ctx, s.Gate.Store, query)
		if err != nil {
			return err
		}
		for _, tool := range storage.Undamaged(tools) {
			if err := s.correct(ctx, in, tool); err != nil {
				return err
			}
		}
		if len(tools) < toolsPerStep {
			return job.Finish(ctx, func(*storage.Tx) (scan, error) { return scan{Done: true}, nil })
		}
		next := scan{After: tools[len(tools)-1].Key.ID}
		if err := job.Advance(ctx, func(*storage.Tx) (scan, error) { return next, nil }); err != nil {
			return err
		}
	}
}

// correct reads the tool again only if its entry is wrong, which few are.
func (s Service) correct(ctx context.Context, in contracts.Namespace, seen storage.Row[contracts.Tool]) error {
	store := s.Gate.Store
	if _, changed, err := update(ctx, store, in, seen.Value); err != nil || !changed {
		return err
	}
	return storage.Transact(ctx, store, func(tx *storage.Tx) error {
		tool, err := toolstore.Tools.SalvageOne(ctx, store, in, seen.Key.ID)
		if err != nil {
			return err
		}
		tool.Guard(tx)
		return stageUpdate(ctx, store, tx, in, tool.Value)
	})
}
