package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lib/pq"
)

// recheckAfter bounds how long a connection is used after its server has been made read-only.
const recheckAfter = time.Second

// hostTimeout is how long each of several hosts has to accept a connection. They are
// tried in order, and one that is silent must leave time to repeat a commit (S2).
const hostTimeout = 2 * time.Second

// durableQuery also accepts Neon, which runs with fsync off. There a commit waits for the
// WAL proposer, which has a quorum of safekeepers flush it. No client can set synchronous_standby_names.
const durableQuery = `SELECT current_setting('fsync')::bool OR (
	coalesce(current_setting('neon.timeline_id', true), '') <> '' AND current_setting('synchronous_standby_names') = 'walproposer')`

const writableQuery = `SELECT NOT current_setting('transaction_read_only')::bool`

var errNoFsync = errors.New("fsync is off, so a power cut could lose a reservation and run a call twice: turn it on")

// primaryConnector gives connections to a durable primary, and has the pool drop them when their server no longer is one.
type primaryConnector struct {
	*pq.Connector
	// refusals counts the writes that a server refused as read-only. Each makes every connection check again.
	refusals *atomic.Int64
}

// pqConn is what database/sql uses of a lib/pq connection.
type pqConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type primaryConn struct {
	pqConn
	refusals *atomic.Int64
	// checkedAt is when the server was last found writable, and seen is refusals at that time.
	checkedAt time.Time
	seen      int64
	// commit is commitStatement, once it has been used.
	commit driver.StmtQueryContext
}

func (c primaryConnector) Connect(ctx context.Context) (driver.Conn, error) {
	seen := c.refusals.Load()
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	inner, ok := opened.(pqConn)
	if !ok {
		return nil, errors.Join(
			fmt.Errorf("lib/pq gave a connection of the unexpected type %T", opened), opened.Close(),
		)
	}
	conn := &primaryConn{pqConn: inner, refusals: c.refusals, checkedAt: time.Now(), seen: seen}
	// For each connection, since a failover leads to a server with settings of its own.
	durable, err := conn.ask(ctx, durableQuery)
	if err == nil && !durable {
		err = errNoFsync
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// ResetSession runs before the pool reuses a connection. Nothing has been sent yet, so the pool can take another.
func (c *primaryConn) ResetSession(ctx context.Context) error {
	if err := c.pqConn.ResetSession(ctx); err != nil {
		return err
	}
	refusals := c.refusals.Load()
	if refusals == c.seen && time.Since(c.checkedAt) < recheckAfter {
		return nil
	}
	if writable, err := c.ask(ctx, writableQuery); err != nil || !writable {
		return driver.ErrBadConn
	}
	c.checkedAt, c.seen = time.Now(), refusals
	return nil
}

// QueryContext parses and plans commitStatement only once. A sql.Stmt would too, but may send it twice.
func (c *primaryConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if query != commitStatement {
		return c.pqConn.QueryContext(ctx, query, args)
	}
	if c.commit == nil {
		prepared, err := c.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		var ok bool
		if c.commit, ok = prepared.(driver.StmtQueryContext); !ok {
			return nil, fmt.Errorf("lib/pq gave a statement of the unexpected type %T", prepared)
		}
	}
	return c.commit.QueryContext(ctx, args)
}

func (c *primaryConn) ask(ctx context.Context, query string) (bool, error) {
	rows, err := c.QueryContext(ctx, query, nil)
	if err != nil {
		return false, err
	}
	row := make([]driver.Value, 1)
	err = rows.Next(row)
	return row[0] == true, errors.Join(err, rows.Close())
}
