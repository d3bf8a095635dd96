package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// Migrate applies the files in the migrations folder that the database lacks.
// It refuses a database that a newer program has migrated.
func Migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, files fs.FS, options ...goose.ProviderOption) error {
	migrations, err := fs.Sub(files, "migrations")
	if err != nil {
		return err
	}
	// A host's own migrations, in goose's default table and registry, are not ours.
	options = append(options, goose.WithTableName("qilbee_migrations"), goose.WithDisableGlobalRegistry(true))
	provider, err := goose.NewProvider(dialect, db, migrations, options...)
	if err != nil {
		return err
	}
	// Unlike Up, UpByOne does not look at the database before it holds the lock.
	for err == nil {
		_, err = provider.UpByOne(ctx)
	}
	if !errors.Is(err, goose.ErrNoNextVersion) {
		return fmt.Errorf("migrate the database: %w", err)
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return fmt.Errorf("the database has schema version %d, and this program knows only up to %d: upgrade Qilbee", stored, known)
	}
	return err
}
