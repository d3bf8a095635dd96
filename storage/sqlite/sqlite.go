// Package sqlite is a storage.Store in one file, for a single machine.
package sqlite

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	"golang.org/x/sync/semaphore"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/internal/sqlstore"
)

//go:embed migrations
var migrations embed.FS

// Store implements storage.Store.
type Store struct {
	readers *sqlx.DB
	// readOne is too frequent to be planned each time.
	readOne *sqlx.Stmt
	// writer has one connection, so that commits queue in Go instead of
	// sleeping in SQLite's busy handler.
	writer *sqlx.DB
	// bulk lets one bulk change at a time queue for the writer, so that other commits wait behind no more.
	bulk     *semaphore.Weighted
	identity string
}

// Open opens or creates the database at path, and migrates it.
func Open(ctx context.Context, path string) (*Store, error) {
	return open(ctx, path, Connect, sqlstore.Migrations.Apply)
}

// OpenToRead is Open for a database that exists and needs no migration. It leaves the file as it is, and commits fail.
func OpenToRead(ctx context.Context, path string) (*Store, error) {
	return open(ctx, path, connectToRead, sqlstore.Migrations.Check)
}

func open(
	ctx context.Context, path string, connect func(string, int) (*sqlx.DB, error),
	prepare func(sqlstore.Migrations, context.Context) error,
) (*Store, error) {
	writer, err := connect(path, 1)
	if err != nil {
		return nil, err
	}
	pending, err := sqlstore.NewMigrations(writer.DB, goose.DialectSQLite3, migrations)
	if err == nil {
		err = prepare(pending, ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), writer.Close())
	}
	identity, err := fileIdentity(path)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	readers, err := connect(path, 4)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	readOne, err := readers.PreparexContext(ctx, readOneStatement)
	if err != nil {
		return nil, errors.Join(err, readers.Close(), writer.Close())
	}
	return &Store{readers, readOne, writer, semaphore.NewWeighted(1), identity}, nil
}

// Close releases the database.
func (s *Store) Close() error {
	return errors.Join(s.readOne.Close(), s.readers.Close(), s.writer.Close())
}

// Now implements storage.Store. Everything that shares the file shares this machine's clock.
func (s *Store) Now(context.Context) (time.Time, error) {
	return time.Now().UTC().Truncate(time.Microsecond), nil
}

// Identity implements storage.Identifier. On Linux it is that of the file, and elsewhere there is none.
func (s *Store) Identity(context.Context) (string, error) { return s.identity, nil }

// Commit implements storage.Store.
func (s *Store) Commit(ctx context.Context, change storage.Change) error {
	if sqlstore.IsBulk(change) {
		if err := s.bulk.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.bulk.Release(1)
	}
	err := s.commit(ctx, change)
	if refusal, ok := errors.AsType[*driver.Error](err); ok && refusal.Code() == codes.SQLITE_FULL {
		return storage.ErrFull
	}
	if err != nil || !change.Scrub {
		return err
	}
	return Scrub(ctx, s.writer)
}

func (s *Store) commit(ctx context.Context, change storage.Change) error {
	tx, err := s.writer.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	if change.Token != "" {
		inserted, err := tx.ExecContext(
			ctx, `INSERT INTO commit_tokens VALUES (?, ?) ON CONFLICT DO NOTHING`, change.Token, time.Now().UnixMicro(),
		)
		if err != nil {
			return err
		}
		if n, err := inserted.RowsAffected(); err != nil || n == 0 {
			return err
		}
	}
	for _, guard := range change.Guards {
		if err := check(ctx, tx, guard.Key, guard.Version); err != nil {
			return err
		}
	}
	for _, record := range change.Writes {
		if err := write(ctx, tx, record); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// ForgetTokens implements storage.TokenPruner.
func (s *Store) ForgetTokens(ctx context.Context, before time.Time) error {
	_, err := s.writer.ExecContext(ctx, `DELETE FROM commit_tokens WHERE at < ?`, before.UnixMicro())
	return err
}

func check(ctx context.Context, tx *sqlx.Tx, key storage.Key, want int64) error {
	var version int64
	err := tx.GetContext(ctx, &version,
		`SELECT coalesce((SELECT version FROM records WHERE kind = ? AND tenant = ? AND scope = ? AND id = ?), 0)`,
		key.Kind, key.Tenant, key.Scope, key.ID)
	if err == nil && version != want {
		return storage.ErrConflict
	}
	return err
}

func write(ctx context.Context, tx *sqlx.Tx, r storage.Record) error {
	if err := check(ctx, tx, r.Key, r.Version); err != nil {
		return err
	}
	value, rank, due := sqlstore.Columns(r)
	_, err := tx.ExecContext(ctx, `
		INSERT INTO records (kind, tenant, scope, id, version, rank, due, value) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET version = excluded.version, rank = excluded.rank, due = excluded.due, value = excluded.value`,
		r.Kind, r.Tenant, r.Scope, r.ID, r.Version+1, rank, due, value)
	return err
}
