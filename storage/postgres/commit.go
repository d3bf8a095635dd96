package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/lib/pq"
	"github.com/lib/pq/pqerror"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

type lockedChange struct {
	storage.Change
	locks []keyLock
}

type pendingCommit = pending[lockedChange, struct{}]

// Commit implements storage.Store.
func (s *Store) Commit(ctx context.Context, change storage.Change) error {
	commits := &s.commits
	if sqlstore.IsBulk(change) {
		commits = &s.bulk
	}
	_, err := commits.do(ctx, lockedChange{change, locksOf(s.schema, change)})
	return err
}

func (g *group) send() {
	conflicts, err := g.commitOnce()
	if pq.As(err, pqerror.ReadOnlySQLTransaction) != nil {
		// The server has stopped being the primary, and wrote nothing. The next connection is to the new one.
		g.refusals.Add(1)
		conflicts, err = g.commitOnce()
	}
	// A statement that the server refuses has no effect. One member's fault must not be the others'.
	switch refusal, ok := errors.AsType[*pq.Error](err); {
	case !ok || refusal.Fatal():
	case len(g.members) > 1:
		for _, p := range g.members {
			alone := &group{db: g.db, refusals: g.refusals}
			alone.add(p)
			alone.send()
		}
		return
	case refusal.Code == pqerror.DiskFull:
		err = storage.ErrFull
	}
	for i, p := range g.members {
		if slices.Contains(conflicts, int64(i+1)) {
			p.outcome <- storage.ErrConflict
		} else {
			p.outcome <- err
		}
	}
}

// commitOnce holds a connection. Otherwise, were that to die, database/sql would silently
// send the statement again, and a change with no token would conflict with itself.
func (g *group) commitOnce() ([]int64, error) {
	ctx := context.Background() // the socket has its own deadlines
	conn, err := g.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var conflicts pq.Int64Array
	if err := conn.QueryRowContext(ctx, commitStatement, g.arguments()...).Scan(&conflicts); err != nil {
		return nil, err
	}
	return conflicts, nil
}
