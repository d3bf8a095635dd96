package erasure

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// The sweeps from firstOfRound on make a round.
	firstOfRound = 1
	waitInterval = 500 * time.Millisecond
)

// job is an erasure with its progress. In each scope it repeats rounds until one
// changes nothing, since a copy can be copied to where a sweep has already been.
// Whatever makes a copy guards its source, so none lands after that. Then it asks the executors.
type job struct {
	Erasure contracts.Erasure `json:"erasure"`
	Target  Target            `json:"target"`
	At      position          `json:"at,omitzero"`
	// Executors are those still to be asked.
	Executors []string `json:"executors,omitzero"`
}

type position struct {
	// Scope is empty once all have been swept.
	Scope string `json:"scope,omitzero"`
	Sweep int    `json:"sweep,omitzero"`
	After string `json:"after,omitzero"`

	Since   time.Time `json:"since,omitzero"`
	Changed bool      `json:"changed,omitzero"`
	// Open is how many calls were listed as open before this round, which finds its own again.
	Open int `json:"open,omitzero"`
}

func (j job) with(found findings) job {
	e := &j.Erasure
	e.Calls += found.calls
	e.Tools = contracts.Union(e.Tools, found.tools)
	j.Executors = contracts.Union(j.Executors, found.executors)
	e.Damaged = e.Damaged || found.damaged
	for _, call := range found.open {
		if len(e.Open) < listedOpen && !slices.Contains(e.Open, call) {
			e.Open = append(slices.Clip(e.Open), call)
		}
	}
	return j
}

func (j job) atRound(scope string, now time.Time) job {
	j.At = position{Scope: scope, Sweep: firstOfRound, Since: now, Open: len(j.Erasure.Open)}
	return j
}

func (s *Service) work(ctx context.Context, held *lease.Lease[job]) error {
	for j := &held.Row.Value; j.At.Scope != "" || len(j.Executors) > 0; {
		err := held.Advance(ctx, func(tx *storage.Tx) (job, error) {
			if j.At.Scope == "" {
				return s.askExecutor(ctx, *j)
			}
			return s.sweep(ctx, tx, *j)
		})
		switch {
		case err != nil && ctx.Err() == nil && !errors.Is(err, storage.ErrConflict):
			j.Erasure.WaitingFor = "a step that failed, of which the server's log has the cause"
			return err
		case err != nil:
			return err
		case j.Erasure.WaitingFor != "":
			return held.Postpone(ctx, waitInterval)
		}
	}
	return held.Finish(ctx, func(tx *storage.Tx) (job, error) {
		e := held.Row.Value.Erasure
		e.EndedAt = tx.Now
		audit.Append(tx, e.Tenant, contracts.AuditEntry{
			Actor:  e.RequestedBy,
			Action: "erasure.end",
			Scope:  e.Scope,
			Target: targetOf(e),
			Detail: map[string]string{
				"erasure":  e.ID,
				"calls":    strconv.Itoa(e.Calls),
				"tools":    strings.Join(e.Tools, ","),
				"complete": strconv.FormatBool(e.Complete()),
			},
		})
		return job{Erasure: e}, nil
	})
}

func (s *Service) sweep(ctx context.Context, tx *storage.Tx, j job) (_ job, err error) {
	at := j.At
	b := newBatch(tx, contracts.Namespace{Tenant: j.Erasure.Tenant, Scope: at.Scope})
	b.Target, b.Since, b.after = j.Target, at.Since, at.After
	suspended, err := s.gate.SuspendedSince(ctx, j.Erasure.Tenant)
	if err := b.PassOver(err); err != nil {
		return j, err
	}
	b.JobsStopped = !suspended.IsZero() && tx.Now.Sub(suspended) > access.StopTime
	if err := s.sweeps[at.Sweep](ctx, b); err != nil {
		return j, err
	}
	j = j.with(b.findings)
	j.Erasure.WaitingFor, j.At.After, j.At.Changed = b.waitingFor, b.after, at.Changed || b.weight > 0
	switch {
	case !b.swept:
	case at.Sweep < firstOfRound:
		j = j.atRound(at.Scope, tx.Now)
	case at.Sweep < len(s.sweeps)-1:
		j.At.Sweep, j.At.After = at.Sweep+1, ""
	case j.At.Changed:
		j.Erasure.Open = j.Erasure.Open[:at.Open]
		j = j.atRound(at.Scope, tx.Now)
	case j.Target.Everything:
		j.At = position{Since: j.Erasure.StartedAt}
		j.At.Scope, err = access.ScopeAfter(ctx, s.store, j.Erasure.Tenant, at.Scope)
	default:
		j.At = position{}
	}
	return j, err
}

// askExecutor does not wait for one that is away: it drops its copies when it is back, as it always does.
func (s *Service) askExecutor(ctx context.Context, j job) (job, error) {
	e, name := &j.Erasure, j.Executors[:1]
	last, err := s.gateway.Collect(ctx, name[0], j.At.After)
	e.WaitingFor, j.At.After = "", ""
	switch {
	case errors.Is(err, placement.ErrRetired):
		e.Retired = contracts.Union(e.Retired, name)
	case err != nil:
		e.Unreached = contracts.Union(e.Unreached, name)
	case last != "":
		j.At.After = last
		return j, nil
	}
	j.Executors = j.Executors[1:]
	return j, ctx.Err()
}
