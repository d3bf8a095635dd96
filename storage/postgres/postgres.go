// Package postgres is a storage.Store that any number of servers can share.
// Its tables go in the first schema of the connection's search_path.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

const connections = 16

//go:embed migrations
var migrations embed.FS

// Store implements storage.Store.
type Store struct {
	db        *sqlx.DB
	reader    *sqlstore.Reader
	readBatch *sql.Stmt
	reads     queue[storage.Key, storage.Record]
	commits   queue[lockedChange, struct{}]
	clock     clock
	// schema keeps the advisory locks of two stores in one database apart.
	schema string
}

// Open connects to the database that a lib/pq URL or DSN names, and migrates it.
func Open(ctx context.Context, dsn string) (*Store, error) { return open(ctx, dsn, true) }

// OpenCurrent is Open for a database that needs no migration. It refuses any other, and leaves it as it is.
func OpenCurrent(ctx context.Context, dsn string) (*Store, error) { return open(ctx, dsn, false) }

func open(ctx context.Context, dsn string, migrate bool) (*Store, error) {
	config, err := ParseURL(dsn)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, silence)
	config.BinaryParameters = true // one round trip for a query with parameters
	connector, err := pq.NewConnectorConfig(config)
	if err != nil {
		return nil, err
	}
	schema, err := prepare(ctx, connector, migrate)
	if err != nil {
		return nil, fmt.Errorf("open PostgreSQL: %w", err)
	}

	// Only now: a migration may rightly be silent for a long time.
	db := sqlx.NewDb(sql.OpenDB(connector), "postgres")
	// After a failover the idle connections are as dead, and a queue would wait out each in turn.
	connector.Dialer(deadlineDialer{silent: func() {
		db.SetMaxIdleConns(0)
		db.SetMaxIdleConns(connections)
	}})
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	db.SetConnMaxLifetime(5 * time.Minute) // lib/pq can leave a pooled connection wedged
	s := &Store{db: db, schema: schema}
	s.reads.newBatch = func() batch[storage.Key, storage.Record] { return &reads{store: s} }
	s.commits.newBatch = func() batch[lockedChange, struct{}] { return &group{db: db.DB} }
	if s.reader, err = sqlstore.NewReader(ctx, db); err == nil {
		s.readBatch, err = db.PrepareContext(ctx, readStatement)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// ParseURL reads a URL or DSN, and like libpq, the PG variables. Its errors quote no password.
func ParseURL(dsn string) (pq.Config, error) {
	config, err := pq.NewConfig(dsn)
	if err == nil {
		return config, nil
	}
	if _, err := pq.NewConfig(""); err != nil {
		return config, fmt.Errorf("a PG variable in the environment cannot be used: %w", err)
	}
	return config, errors.New("the database URL must look like postgres://USER:PASSWORD@HOST:PORT/NAME?sslmode=verify-full")
}

// prepare refuses settings that would break the Store contract, and migrates.
func prepare(ctx context.Context, connector *pq.Connector, migrate bool) (schema string, err error) {
	db := sql.OpenDB(connector)
	defer func() { err = errors.Join(err, db.Close()) }()

	var fsync, isolation string
	var used bool
	err = db.QueryRowContext(ctx,
		`SELECT coalesce(current_schema(), ''), current_setting('fsync'), current_setting('default_transaction_isolation'), to_regclass($1) IS NOT NULL`,
		sqlstore.VersionTable,
	).Scan(&schema, &fsync, &isolation, &used)
	switch {
	case err != nil:
		return "", err
	case fsync != "on":
		return "", errors.New("fsync is off, so a power cut could lose a reservation and run a call twice: turn it on")
	case isolation != "read committed":
		return "", fmt.Errorf("default_transaction_isolation is %q: set it to \"read committed\" for Qilbee's role", isolation)
	case !migrate && !used:
		return "", sqlstore.ErrUnprepared
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockID(lockID(schema, storage.Key{})), lock.WithLockTimeout(1, 300))
	if err != nil {
		return "", err
	}
	pending, err := sqlstore.NewMigrations(db, goose.DialectPostgres, migrations, goose.WithSessionLocker(locker))
	switch {
	case err != nil:
		return "", err
	case migrate:
		return schema, pending.Apply(ctx)
	}
	return schema, pending.Check(ctx)
}

// Close releases the connections.
func (s *Store) Close() error {
	return errors.Join(s.reader.Close(), s.readBatch.Close(), s.db.Close())
}
