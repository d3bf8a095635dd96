package erasure

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// retentions has a row for each tenant that has ever set one. It is due while that is on.
	retentions storage.Table[retention] = "retention"
	// retainer is the subject of what retention does. No key can have it.
	retainer = "_retention"

	settledPerPage = 500
)

// retention follows the feed of settled calls, and so costs a call nothing.
type retention struct {
	contracts.Retention
	// CeilingKnown is false in a record that an earlier version wrote.
	CeilingKnown bool `json:"ceiling_known,omitzero"`
	// Reached is its cursor in each scope, as the ID that a visible entry at that position has.
	Reached map[string]string `json:"reached,omitzero"`
}

func (r retention) period() time.Duration { return time.Duration(r.KeepMS) * time.Millisecond }

// Retention reads how long a tenant's calls keep their inputs and results.
func (s *Service) Retention(
	ctx context.Context, caller contracts.Principal, tenant string,
) (contracts.Retention, error) {
	permit, err := s.gate.Administer(ctx, caller, contracts.Namespace{Tenant: tenant}, "retention.read")
	if err != nil {
		return contracts.Retention{}, err
	}
	row, err := retentions.Get(ctx, s.store, permit.In, "")
	if err != nil {
		return contracts.Retention{}, err
	}
	return s.withCeiling(ctx, tenant, row.Value)
}

// SetRetention changes that, for the calls that have settled already too.
// The period that the operator sets on another tenant is also the longest that this may then set.
func (s *Service) SetRetention(
	ctx context.Context, caller contracts.Principal, tenant string, wanted contracts.Retention,
) (contracts.Retention, error) {
	permit, err := s.gate.Administer(ctx, caller, contracts.Namespace{Tenant: tenant}, "retention.set")
	if err == nil {
		err = wanted.Check()
	}
	if err != nil {
		return contracts.Retention{}, err
	}
	err = storage.Transact(
		ctx,
		s.store,
		func(tx *storage.Tx) error { return s.stageRetention(ctx, tx, permit, &wanted) },
	)
	return wanted, err
}

// stageRetention fills in the ceiling of wanted.
func (s *Service) stageRetention(
	ctx context.Context, tx *storage.Tx, permit access.Permit, wanted *contracts.Retention,
) error {
	row, err := retentions.Get(ctx, s.store, permit.In, "")
	if err != nil {
		return err
	}
	wanted.CeilingMS = wanted.KeepMS
	if permit.Caller.Tenant == permit.In.Tenant {
		current, err := s.withCeiling(ctx, permit.In.Tenant, row.Value)
		if err != nil {
			return err
		}
		wanted.CeilingMS = current.CeilingMS
		if !wanted.Allows(wanted.KeepMS) {
			return s.gate.Refuse(ctx, permit, "only the operator can keep payloads for longer than the %v that it set",
				time.Duration(current.CeilingMS)*time.Millisecond)
		}
	}
	if row.Value.Retention == *wanted {
		return nil
	}
	// The write takes the lease, so nothing more is erased under the old period.
	row.Value.Retention, row.Value.CeilingKnown, row.Due = *wanted, true, tx.Now
	if wanted.KeepMS == 0 {
		row.Due = time.Time{}
	}
	row.Put(tx)
	permit.AuditForBoth(tx, "", map[string]string{"keep_ms": strconv.FormatInt(wanted.KeepMS, 10)})
	return nil
}

func (s *Service) expire(ctx context.Context, held *lease.Lease[retention]) error {
	in, period := contracts.Namespace{Tenant: held.Row.Key.Tenant}, held.Row.Value.period()
	now, err := storage.Now(ctx, s.store)
	if err != nil {
		return err
	}
	caughtUp, err := feed.CaughtUp(ctx, s.store, now.Add(-period))
	if err == nil && !caughtUp {
		return held.Postpone(ctx, waitInterval)
	}
	for err == nil {
		if in.Scope, err = access.ScopeAfter(ctx, s.store, in.Tenant, in.Scope); err != nil {
			return err
		}
		if in.Scope == "" {
			return held.Postpone(ctx, min(period/10, time.Hour))
		}
		err = s.expireScope(ctx, held, in, storage.Rank(now.Add(-period)))
	}
	return err
}

// expireScope erases a scope's calls up to a position in the feed.
func (s *Service) expireScope(
	ctx context.Context, held *lease.Lease[retention], in contracts.Namespace, end string,
) error {
	for {
		cursor := strings.TrimPrefix(held.Row.Value.Reached[in.Scope], feed.ListPrefix(false))
		items, err := feed.Read(ctx, s.store, in, cursor, settledPerPage)
		aged := slices.DeleteFunc(items, func(item feed.Item) bool { return item.Position >= end })
		if len(aged) == 0 {
			return err
		}
		var b *Batch
		err = held.Advance(ctx, func(tx *storage.Tx) (retention, error) {
			b = newBatch(tx, in)
			return s.expireBatch(ctx, b, held.Row.Value, aged)
		})
		if err != nil || (b.waitingFor != "" && b.calls == 0) { // a replay's call is running: the next round goes on
			return err
		}
	}
}

func (s *Service) expireBatch(ctx context.Context, b *Batch, r retention, aged []feed.Item) (retention, error) {
	b.expiring = true
	reached := map[string]string{}
	maps.Copy(reached, r.Reached)
	for _, entry := range aged {
		fault := entry.Damage
		// An evaluation's calls are the evidence behind its decision.
		if call := entry.Call; call != nil && call.Evaluation == "" {
			fault = s.expireCall(ctx, b, call.ID)
		}
		if err := b.PassOver(fault); err != nil {
			return r, err
		}
		if b.waitingFor != "" {
			break
		}
		reached[b.In.Scope] = feed.ListPrefix(false) + entry.Position
		if b.full() {
			break
		}
	}
	detail := map[string]string{"calls": strconv.Itoa(b.calls)}
	if b.damaged {
		detail["damaged"] = "true"
		s.gate.Log.WarnContext(
			ctx, "retention passed over a damaged record: run qilbeed check", "tenant", b.In.Tenant, "scope",
			b.In.Scope,
		)
	}
	r.Reached = reached
	if b.calls > 0 || b.damaged {
		audit.Append(
			b.Tx, b.In.Tenant,
			contracts.AuditEntry{Actor: retainer, Action: "retention.erase", Scope: b.In.Scope, Detail: detail},
		)
	}
	return r, nil
}
