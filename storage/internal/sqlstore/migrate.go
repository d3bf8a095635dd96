package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// Migrations are the files in the migrations folder, for one database.
type Migrations struct{ provider *goose.Provider }

// NewMigrations reads nothing from the database yet.
func NewMigrations(
	db *sql.DB, dialect goose.Dialect, files fs.FS, options ...goose.ProviderOption,
) (Migrations, error) {
	folder, err := fs.Sub(files, "migrations")
	if err != nil {
		return Migrations{}, err
	}
	// A host's own migrations, in goose's default table and registry, are not ours.
	options = append(options, goose.WithTableName(VersionTable), goose.WithDisableGlobalRegistry(true))
	provider, err := goose.NewProvider(dialect, db, folder, options...)
	return Migrations{provider}, err
}

// VersionTable records which migrations a database has had.
const VersionTable = "qilbee_migrations"

// Apply applies those that the database lacks.
func (m Migrations) Apply(ctx context.Context) (err error) {
	// Unlike Up, UpByOne does not look at the database before it holds the lock.
	for err == nil {
		_, err = m.provider.UpByOne(ctx)
	}
	if !errors.Is(err, goose.ErrNoNextVersion) {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return m.Check(ctx)
}

// Check refuses a database whose schema is not exactly this program's.
func (m Migrations) Check(ctx context.Context) error {
	stored, known, err := m.provider.GetVersions(ctx)
	switch {
	case err != nil:
		return err
	case stored > known:
		return fmt.Errorf(
			"the database has schema version %d, and this program knows only up to %d: upgrade Qilbee", stored, known,
		)
	case stored < known:
		return fmt.Errorf(
			"the database has schema version %d, and this program needs %d: back it up, and run qilbeed migrate",
			stored, known,
		)
	}
	return nil
}

// ErrUnprepared means that a database has had no migration.
var ErrUnprepared = errors.New("the database has no Qilbee tables: if it is the right one, run qilbeed bootstrap")
