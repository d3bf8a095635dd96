package limits

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// A tenant's use is read at each interval while it asks this server for work, and otherwise at each idleInterval.
	interval, idleInterval = 500 * time.Millisecond, 30 * time.Second

	tenantsPerPage, parallelReads = 500, 8
)

// views gives one server's quota.Quota the stored quotas and their use. While the store cannot be read, the last stay.
type views struct {
	store   storage.Store
	log     *slog.Logger
	tenants *quota.Quota
	ready   func()

	mu sync.Mutex
	// version is that of the row of changes when limited was read.
	version int64
	limited map[string]*limited
	failing bool
}

// limited is a tenant that has quotas.
type limited struct {
	quotas []contracts.Quota
	// readAt is when their use was last read, and zero until it has been.
	readAt time.Time
}

func (v *views) run(ctx context.Context) {
	defer v.ready() // or a request would hold up the shutdown
	for more := true; more; more = wait.Sleep(ctx, interval) {
		v.refresh(ctx)
	}
}

func (v *views) refresh(ctx context.Context) {
	v.mu.Lock()
	defer v.mu.Unlock()
	err := v.readQuotas(ctx)
	if err == nil {
		err = v.readUses(ctx)
	}
	if err == nil {
		v.ready()
	} else if !v.failing && ctx.Err() == nil {
		v.log.WarnContext(ctx, "quotas cannot be read, so the last that were read apply", "error", err)
	}
	v.failing = err != nil
}

func (v *views) readQuotas(ctx context.Context) error {
	change, err := changes.SalvageOne(ctx, v.store, everywhere, "")
	if err != nil || (change.Version == v.version && v.limited != nil) {
		return err
	}
	if v.limited == nil {
		v.limited, v.version = map[string]*limited{}, -1
	}
	for query := (storage.Query{Limit: tenantsPerPage}); ; {
		rows, err := quotas.Salvage(ctx, v.store, query)
		if err != nil {
			return err
		}
		for _, row := range rows {
			v.note(ctx, row)
			query.After = row.Key.ID
		}
		if len(rows) < query.Limit {
			v.version = change.Version
			return nil
		}
	}
}

func (v *views) note(ctx context.Context, row storage.Salvaged[[]contracts.Quota]) {
	switch tenant := row.Key.ID; {
	case row.Damage != nil:
		v.log.WarnContext(ctx, "a tenant's quotas are damaged: set them again", "tenant", tenant, "error", row.Damage)
	case len(row.Value) == 0:
		delete(v.limited, tenant)
		v.tenants.Update(tenant, nil)
	case v.limited[tenant] == nil || !slices.Equal(v.limited[tenant].quotas, row.Value):
		v.limited[tenant] = &limited{quotas: row.Value}
	}
}

func (v *views) readUses(ctx context.Context) error {
	if len(v.limited) == 0 {
		return nil
	}
	now, err := storage.Now(ctx, v.store)
	if err != nil {
		return err
	}
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for tenant, l := range v.limited {
		if now.Sub(l.readAt) >= idleInterval || v.tenants.NeedsUpdate(tenant, now) {
			reads.Go(func() error { return v.update(ctx, tenant, l, now) })
		}
	}
	return reads.Wait()
}

func (v *views) update(ctx context.Context, tenant string, l *limited, now time.Time) error {
	uses, err := readUse(ctx, v.store, tenant, l.quotas, now)
	// One tenant's damaged total must not keep a server from starting. The store has reported it.
	if err != nil && !errors.Is(err, storage.ErrCorrupt) {
		return err
	}
	v.tenants.Update(tenant, uses)
	l.readAt = now
	return nil
}
