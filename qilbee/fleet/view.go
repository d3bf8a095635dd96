package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// list reads every executor's record, and that of the latest restore.
func (f *Fleet) list(ctx context.Context) ([]*member, error) {
	began := time.Now()
	rows, errRows := f.registrations(ctx)
	restore, errRestore := f.readRestore(ctx)
	// Last, so that it is no older than the identities in those records.
	identity, errIdentity := storage.Identity(ctx, f.store)
	if err := cmp.Or(errRows, errRestore, errIdentity); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.identities[identity] = true
	// Versions would not do, since a restore takes them back.
	newest := began.After(f.listed)
	members := make([]*member, len(rows))
	for i, row := range rows {
		if f.members[row.Value.Name] == nil {
			f.members[row.Value.Name] = &member{
				record: row.Value,
				damage: row.Damage,
				fault:  errUnprobed,
				probed: began,
			}
		}
		if members[i] = f.members[row.Value.Name]; newest {
			members[i].record, members[i].damage = row.Value, row.Damage
		}
	}
	if !newest {
		return members, nil
	}
	if restore.Value.Pending() && !f.restore.Value.Pending() {
		f.log.ErrorContext(
			ctx,
			"the database was restored: new calls are refused until you run qilbeed restore, and then again with --acknowledge",
			"cause",
			restore.Value.Cause,
		)
	}
	if !f.current() || restore.Version != f.restore.Version || identity != f.identity {
		f.doubt(members)
	}
	f.listed, f.restore, f.identity = began, restore, identity
	return members, nil
}

// doubt has the journals surveyed again, of the executors that the database now has. It needs f.mu.
func (f *Fleet) doubt(listed []*member) {
	for _, m := range f.members {
		if !slices.Contains(listed, m) {
			m.record.State = contracts.ExecutorRetired
		}
	}
	f.doubted = time.Now()
	f.probeSoon()
}

// blind gives out no work until the database has been read again.
func (f *Fleet) blind() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lost = time.Now()
}

// current needs f.mu.
func (f *Fleet) current() bool { return f.listed.After(f.lost) && time.Since(f.listed) <= staleView }

// surveyed reports whether each journal has been asked for since the last doubt. One that
// is away does not stop the platform, and gets no work until it has answered. It needs f.mu.
func (f *Fleet) surveyed() bool {
	for _, m := range f.members {
		if m.inService() && m.probed.Before(f.doubted) {
			return false
		}
	}
	return f.current()
}

// Doubted is when this server last found that the database may have been restored.
// What it read before then cannot be trusted by its version.
func (f *Fleet) Doubted() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.doubted
}
