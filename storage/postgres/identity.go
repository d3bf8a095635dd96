package postgres

import (
	"context"

	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"
)

const (
	// Restoring a dump makes a new table, and copying a database makes a new database. A
	// migration must therefore alter the table, and never replace it. Neon copies and restores
	// by making a branch, which differs only in its own timeline. Elsewhere that is null, and left out.
	tableIdentity = `SELECT concat_ws('/', oid, 'recent_records'::regclass::oid, current_setting('neon.timeline_id', true))
		FROM pg_database WHERE datname = current_database()`
	// Recovering a physical backup starts a new timeline, which the last checkpoint may not show yet.
	clusterIdentity = `SELECT concat_ws('/', system_identifier, greatest(timeline_id, min_recovery_end_timeline), (` + tableIdentity + `))
		FROM pg_control_system(), pg_control_checkpoint(), pg_control_recovery()`
)

// Identity implements storage.Identifier.
func (s *Store) Identity(ctx context.Context) (identity string, err error) {
	err = s.db.GetContext(ctx, &identity, clusterIdentity)
	// Some hosted services withhold or lack the control functions.
	if pq.As(err, pqerror.InsufficientPrivilege, pqerror.UndefinedFunction, pqerror.FeatureNotSupported) != nil {
		err = s.db.GetContext(ctx, &identity, tableIdentity)
	}
	return identity, err
}
