// Package postgres is a storage.Store that any number of servers can share.
// Its tables go in the first schema of the connection's search_path.
package postgres

import (
	"cmp"
	"context"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"embed"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/pack"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

const connections = 16

//go:embed migrations
var migrations embed.FS

// Store implements storage.Store.
type Store struct {
	db *sqlx.DB
	// patient connects for a statement that may take long.
	patient driver.Connector
	// statements has each that has been prepared, by its text.
	statements sync.Map
	reads      queue[storage.Key, storage.Record]
	commits    queue[lockedChange, struct{}]
	// bulk has senders of its own, so that uploads cannot take up those of commits.
	bulk  queue[lockedChange, struct{}]
	clock clock
	// schema keeps the advisory locks of two stores in one database apart.
	schema     string
	dictionary *pack.Dictionary
	// unvacuumed counts the records that Compact has moved since it last vacuumed.
	unvacuumed atomic.Int64
}

// purpose is what a database is opened for.
type purpose int

const (
	toMigrate purpose = iota
	toWrite
	toRead
)

// Open connects to the database that a URL or DSN names, and migrates it.
// Of the hosts named it uses only the primary, whatever target_session_attrs says.
func Open(ctx context.Context, dsn string) (*Store, error) { return open(ctx, dsn, toMigrate) }

// OpenCurrent is Open for a database that needs no migration. It refuses any other, and leaves it as it is.
func OpenCurrent(ctx context.Context, dsn string) (*Store, error) { return open(ctx, dsn, toWrite) }

// OpenToRead is OpenCurrent for inspecting a database. It also takes a standby, whose records may be stale.
func OpenToRead(ctx context.Context, dsn string) (*Store, error) { return open(ctx, dsn, toRead) }

func open(ctx context.Context, dsn string, use purpose) (*Store, error) {
	config, err := ParseURL(dsn)
	if err != nil {
		return nil, err
	}
	if len(config.Multi) > 0 {
		config.ConnectTimeout = cmp.Or(config.ConnectTimeout, hostTimeout)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, socketTimeout)
	config.BinaryParameters = true // one round trip for a query with parameters
	if use != toRead {
		config.TargetSessionAttrs = pq.TargetSessionAttrsReadWrite
	}
	connector, err := pq.NewConnectorConfig(config)
	if err != nil {
		return nil, err
	}
	refusals := new(atomic.Int64)
	var source driver.Connector = connector
	if use != toRead {
		source = primaryConnector{connector, refusals}
	}
	schema, err := prepare(ctx, source, use == toMigrate)
	if err != nil {
		return nil, fmt.Errorf("open PostgreSQL: %w", withHint(err))
	}

	// This copy keeps the dialer that has no socket deadlines, as a migration does, which may take long to answer.
	patient := *connector
	db := sqlx.NewDb(sql.OpenDB(indexConnector{source}), "postgres")
	// After a failover the idle connections are dead too, and a queue would wait out each in turn.
	connector.Dialer(deadlineDialer{onTimeout: func() {
		db.SetMaxIdleConns(0)
		db.SetMaxIdleConns(connections)
	}})
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	db.SetConnMaxLifetime(5 * time.Minute) // lib/pq can leave a pooled connection wedged
	s := &Store{db: db, patient: &patient, schema: schema}
	s.reads.newBatch = func() batch[storage.Key, storage.Record] {
		return &reads{store: s, readers: map[storage.Key][]*pendingRead{}}
	}
	s.commits.newBatch = func() batch[lockedChange, struct{}] { return &group{db: db.DB, refusals: refusals} }
	s.bulk.newBatch = s.commits.newBatch
	var dictionary []byte
	if err := db.GetContext(ctx, &dictionary, `SELECT history_dictionary()`); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.dictionary = pack.NewDictionary(dictionary)
	return s, nil
}

// withHint adds what to do about a failure to connect.
func withHint(err error) error {
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w; name a private authority's certificate in the database URL, as sslrootcert=FILE", err)
	}
	// lib/pq has no types for these.
	if text := err.Error(); strings.Contains(text, "server is in hot standby mode") ||
		strings.Contains(text, "session is read-only") {
		return fmt.Errorf(
			"%w; Qilbee needs the primary, and a session that can write: list every host that can become the primary in the database URL",
			err,
		)
	}
	return err
}

// prepare refuses settings that would break the Store contract, and migrates.
func prepare(ctx context.Context, connector driver.Connector, migrate bool) (schema string, err error) {
	db := sql.OpenDB(connector)
	defer func() { err = errors.Join(err, db.Close()) }()

	var isolation string
	var used bool
	err = db.QueryRowContext(
		ctx,
		`SELECT coalesce(current_schema(), ''), current_setting('default_transaction_isolation'), to_regclass($1) IS NOT NULL`,
		sqlstore.VersionTable,
	).Scan(&schema, &isolation, &used)
	switch {
	case err != nil:
		return "", err
	case isolation != "read committed":
		return "", fmt.Errorf(
			"default_transaction_isolation is %q: set it to \"read committed\" for Qilbee's role", isolation,
		)
	case !migrate && !used:
		return "", sqlstore.ErrUnprepared
	}
	locker, err := lock.NewPostgresSessionLocker(
		lock.WithLockID(lockID(schema, storage.Key{})), lock.WithLockTimeout(1, 300),
	)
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
func (s *Store) Close() error { return s.db.Close() }
