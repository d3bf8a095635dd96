package postgres

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// Every statement here is written for an index. With these settings it is planned
// once, and keeps to that index however its table has grown since it was last analysed.
const planSettings = `SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
	SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off; SET max_parallel_workers_per_gather = 0`

// indexConnector gives connections that have planSettings. A pooler may refuse them as parameters of the connection.
type indexConnector struct{ driver.Connector }

func (c indexConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	err = errors.ErrUnsupported
	if execer, ok := conn.(driver.ExecerContext); ok {
		_, err = execer.ExecContext(ctx, planSettings, nil)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// query runs one of a fixed set of statements that only read, and prepares it the first time.
func (s *Store) query(ctx context.Context, statement string, args ...any) (*sql.Rows, error) {
	prepared, known := s.statements.Load(statement)
	if !known {
		fresh, err := s.db.PrepareContext(ctx, statement)
		if err != nil {
			return nil, err
		}
		if prepared, known = s.statements.LoadOrStore(statement, fresh); known {
			defer fresh.Close()
		}
	}
	//nolint:forcetypeassert,sqlclosecheck // it holds nothing else, and closing the store closes them
	return prepared.(*sql.Stmt).QueryContext(ctx, args...)
}
