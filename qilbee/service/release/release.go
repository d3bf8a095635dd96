// Package release changes which revision of a tool its callers get: it publishes, rolls back, revokes,
// falls back and archives. The rules are in the pure package of the same name.
package release

import (
	"context"
	"maps"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/approval"
	"github.com/qilbee-tools/platform/qilbee/service/broken"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/pins"
	"github.com/qilbee-tools/platform/qilbee/service/replay"
	"github.com/qilbee-tools/platform/qilbee/service/search"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// Moves is what releases need of the service that moves tools off retired profiles.
type Moves interface {
	// AfterRelease stages the move of a new release, if it needs one.
	AfterRelease(ctx context.Context, tx *storage.Tx, in contracts.Namespace, entry contracts.Release) error
	// IsOutdated reports whether a release rests on a retired profile. tx, unless nil, guards against a retirement.
	IsOutdated(ctx context.Context, tx *storage.Tx, in contracts.Namespace, entry contracts.Release) (bool, error)
	// MoveForRollback has the artifact to which a rollback would return accepted on its new profile.
	MoveForRollback(ctx context.Context, permit access.Permit, entry contracts.Release) (contracts.Evaluation, error)
}

// Reviews is what releases need of the service that reviews them.
type Reviews interface {
	// AfterRelease stages the review of a new release, if it needs one.
	AfterRelease(ctx context.Context, tx *storage.Tx, in contracts.Namespace, entry contracts.Release) error
	// Restart makes a tool's review due now, and ends one that is running.
	Restart(ctx context.Context, tx *storage.Tx, in contracts.Namespace, name string, create bool) error
}

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	// Moves and Reviews make releases themselves, so the host sets them after New.
	Moves   Moves
	Reviews Reviews

	replays   *replay.Service
	gate      access.Gate
	store     storage.Store
	catalog   toolstore.Catalog
	records   evalstore.Records
	approvals approval.Records
}

// New returns the service.
func New(gate access.Gate, replays *replay.Service) *Service {
	store := gate.Store
	return &Service{
		replays:   replays,
		gate:      gate,
		store:     store,
		catalog:   toolstore.Catalog{Store: store},
		records:   evalstore.Records{Store: store},
		approvals: approval.Records{Store: store},
	}
}

// Change is a change to a tool that is being staged.
type Change struct {
	Tx     *storage.Tx
	Permit access.Permit
	// Tool is the record as it was read, which the change guards.
	Tool storage.Row[contracts.Tool]
	// Detail goes into the audit entry.
	Detail map[string]string
}

// StageRelease stages a tool that has gained a release, and all that follows from that.
func (s *Service) StageRelease(ctx context.Context, c Change, next contracts.Tool) error {
	entry, in := *next.Release, c.Permit.In
	toolstore.AppendRelease(c.Tx, in, entry)
	c.Detail["release"] = strconv.Itoa(entry.Number)
	c.Detail["artifact"], c.Detail["decision"] = string(entry.Artifact), entry.Decision
	if err := s.stageTool(ctx, c, next); err != nil {
		return err
	}
	if err := s.Moves.AfterRelease(ctx, c.Tx, in, entry); err != nil {
		return err
	}
	return s.Reviews.AfterRelease(ctx, c.Tx, in, entry)
}

// stageTool stages a change to what may be called, with its audit entry and its listing.
func (s *Service) stageTool(ctx context.Context, c Change, next contracts.Tool) error {
	if err := s.stageCanaryEnds(ctx, c, next); err != nil {
		return err
	}
	if err := s.approvals.StageToolChange(ctx, c.Tx, c.Permit.In, c.Tool.Value, next); err != nil {
		return err
	}
	if err := broken.StageToolChange(ctx, s.store, c.Tx, c.Permit.In, c.Tool.Value, next); err != nil {
		return err
	}
	c.Tool.Value = next
	c.Tool.Put(c.Tx)
	maps.DeleteFunc(c.Detail, func(_, value string) bool { return value == "" })
	c.Permit.Audit(c.Tx, next.Name, c.Detail)
	if next.Release == nil {
		return nil
	}
	accepting, err := s.records.Find(ctx, c.Permit.In, next.Release.Decision)
	if err != nil {
		return err
	}
	if accepting.Value.Decision == nil {
		return evalstore.LostDecision(next.Release.Decision)
	}
	if err := s.stageReleased(ctx, c.Tx, Address{c.Permit.In, next.Name}); err != nil {
		return err
	}
	return search.StageListing(ctx, s.store, c.Tx, next, accepting)
}

func (s *Service) tree(in contracts.Namespace) pins.Tree {
	return pins.Tree{Catalog: s.catalog, In: in}
}
