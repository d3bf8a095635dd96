// Package review runs a tool's current release on its review suite at intervals, and revokes one that fails.
package review

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	releases "github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// reviews holds the concluded ones. Their IDs are the tool's name, a slash and a rank.
	reviews storage.Table[contracts.Review] = "tool_review"
	// jobs has one row for each tool that has ever had a review in its policy.
	jobs storage.Table[job] = "tool_review_job"

	leaseTerm                          = 10 * time.Second
	reviewsPerServer, reviewsPerTenant = 16, 2
)

type job struct {
	// Open is stored before its first case runs, so that after a crash its calls are only replayed.
	Open       contracts.Review `json:"open,omitzero"`
	Incomplete int              `json:"incomplete,omitzero"`
}

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	gate     access.Gate
	store    storage.Store
	catalog  registry.Catalog
	records  evalstore.Records
	releases *releases.Service
	invoker  caserun.Invoker
}

// New returns the service. Reviews advance only while some server Runs one.
func New(gate access.Gate, released *releases.Service, invoker caserun.Invoker) *Service {
	return &Service{
		gate: gate, store: gate.Store, releases: released, invoker: invoker,
		catalog: registry.Catalog{Store: gate.Store}, records: evalstore.Records{Store: gate.Store},
	}
}

// Run carries out due reviews until ctx ends.
func (s *Service) Run(ctx context.Context) {
	lease.Runner[job]{
		Store: s.store, Table: jobs, Work: s.reviewOrDrop, Paused: s.gate.Paused, Log: s.gate.Log,
		Term: leaseTerm, Parallel: reviewsPerServer, PerTenant: reviewsPerTenant,
	}.Run(ctx)
}

// List lists a tool's reviews, newest first. Only an auditor gets their findings (R6).
func (s *Service) List(
	ctx context.Context, caller contracts.Principal, scope, name string, page contracts.PageRequest,
) (listed contracts.Page[contracts.Review], err error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "review.list", contracts.CanRead, contracts.CanAudit)
	if err != nil {
		return listed, err
	}
	if _, err := s.catalog.Tool(ctx, permit.In, name); err != nil {
		return listed, err
	}
	query := storage.Query{Tenant: caller.Tenant, Scope: scope, Prefix: name + "/", Reverse: true}
	listed, err = reviews.Page(ctx, s.store, query, page)
	if !caller.Can(contracts.CanAudit) {
		for i := range listed.Items {
			listed.Items[i].Findings = nil
		}
	}
	return listed, err
}

// AfterRelease restarts a tool's reviews, unless a review made the release: that one sets its own next turn.
func (s *Service) AfterRelease(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, entry contracts.Release,
) error {
	if entry.Fallback.Cause == contracts.CauseReview {
		return nil
	}
	return s.Restart(ctx, tx, in, entry.Tool, false)
}

// Restart makes a tool's review due now, and takes the lease from one that is
// running. Unless create is set, a tool that was never to be reviewed is left alone.
func (s *Service) Restart(ctx context.Context, tx *storage.Tx, in contracts.Namespace, name string, create bool) error {
	row, err := jobs.Get(ctx, s.store, in, name)
	if err == nil && (create || row.Exists()) {
		row.Value, row.Due = job{}, tx.Now
		row.Put(tx)
	}
	return err
}
