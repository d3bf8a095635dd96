// Package replay runs a candidate on the inputs of a tool's recent live calls, and holds up a
// publish that would change their answers (R7). The rules are in the pure package of the same name.
//
// A replay's record has only the IDs of calls. Its runs are calls too, which are erased with those that they copy.
package replay

import (
	"context"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/suite"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// replays are in order of their numbers, under their decision's ID. One is due while it is running.
	replays storage.Table[record] = "replay"

	replaysPerServer, replaysPerTenant = 16, 2
)

type row = storage.Row[record]

// record is a replay, whose findings have no payloads.
type record struct {
	contracts.Replay
	Decision string `json:"decision"`
	// Calls are those chosen, until it ends.
	Calls []string `json:"calls,omitzero"`
	// Sample is the digest of those.
	Sample digest.Digest `json:"sample,omitzero"`
	// Failed are the calls that its candidate was made to repair.
	Failed []string `json:"failed,omitzero"`
	// Padded is whether its duration is rounded up, for a key that may learn only its outcome.
	Padded bool `json:"padded,omitzero"`
	// Refused are the subjects who have been refused a publish for it, and so may accept it.
	Refused []string `json:"refused,omitzero"`
}

func recordID(decision string, number int) string { return fmt.Sprintf("%s/%06d", decision, number) }

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	gate    access.Gate
	store   storage.Store
	catalog toolstore.Catalog
	records evalstore.Records
	invoker caserun.Invoker
	waker   lease.Waker
}

// New returns the service. Replays advance only while some server Runs one.
func New(gate access.Gate, invoker caserun.Invoker) *Service {
	store := gate.Store
	return &Service{
		gate: gate, store: store, invoker: invoker, waker: make(lease.Waker, 1),
		catalog: toolstore.Catalog{Store: store}, records: evalstore.Records{Store: store},
	}
}

// Run carries out due replays until ctx ends.
func (s *Service) Run(ctx context.Context) {
	lease.Runner[record]{
		Store: s.store, Table: replays, Work: s.work, Paused: s.gate.Paused, Wake: s.waker, Log: s.gate.Log,
		Term: evalstore.LeaseTerm, Parallel: replaysPerServer, PerTenant: replaysPerTenant,
	}.Run(ctx)
}

func (s *Service) work(ctx context.Context, job *lease.Lease[record]) error {
	r, key := job.Row.Value, job.Row.Key
	var found contracts.ReplayFindings
	err := job.Hold(ctx, func(ctx context.Context) (err error) {
		if r.Padded {
			defer caserun.PadDuration(ctx, time.Now())
		}
		found, err = s.compareDecision(ctx, contracts.Namespace{Tenant: key.Tenant, Scope: key.Scope}, r)
		return err
	}, nil)
	if storage.IsDamage(err) {
		const damaged = "a replay rests on a damaged record: run qilbeed check"
		s.gate.Log.WarnContext(ctx, damaged, "replay", key.ID, "error", err)
		found, err = contracts.ReplayFindings{}, nil
		found.Unknown = max(len(r.Calls), 1)
	}
	if err != nil {
		return err
	}
	r.Calls, r.Outcome, r.Findings = nil, found.Outcome(), &found
	return job.Finish(ctx, func(*storage.Tx) (record, error) { return r, nil })
}

func (s *Service) compareDecision(
	ctx context.Context, in contracts.Namespace, r record,
) (none contracts.ReplayFindings, _ error) {
	decided, err := evalstore.Evaluations.Find(ctx, s.store, in, r.Decision)
	if err != nil {
		return none, err
	}
	e := decided.Value
	release, err := s.catalog.History(ctx, in, e.Tool)(r.Release)
	if err != nil {
		return none, err
	}
	// Hidden cases cover nothing, or the counts would tell which inputs they have (R6).
	visible, err := suite.Records{Store: s.store, In: in}.Visible(ctx, e.Tool, e.Suite)
	if err != nil {
		return none, err
	}
	return s.compare(ctx, Plan{
		Namespace: in, Tool: e.Tool, Baseline: release.Artifact, Candidate: e.Candidate,
		Key: recordID(r.Decision, r.Number), FailuresOnly: e.Policy.Rule == contracts.RulePaired,
		Cases: visible.Cases, Failed: r.Failed,
	}, r.Calls)
}

// latest is a decision's last replay. If that is damaged, the row has only its key.
func (s *Service) latest(
	ctx context.Context,
	in contracts.Namespace,
	decision string,
) (storage.Salvaged[record], error) {
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: decision + "/", Reverse: true, Limit: 1}
	rows, err := replays.Salvage(ctx, s.store, query)
	if len(rows) == 0 {
		return storage.Salvaged[record]{}, err
	}
	return rows[0], err
}
