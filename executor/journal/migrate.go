package journal

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/jmoiron/sqlx"
)

// migrations each raise the format by one. Never change one that has been released.
//
//go:embed migrations/*.sql
var migrations embed.FS

func migrate(ctx context.Context, tx *sqlx.Tx) error {
	var format uint
	if err := tx.GetContext(ctx, &format, `PRAGMA user_version`); err != nil {
		return err
	}
	names, _ := fs.Glob(migrations, "migrations/*.sql") // the pattern is valid
	if format > uint(len(names)) {
		return fmt.Errorf("it has format %d, and this program knows only formats up to %d", format, len(names))
	}
	for _, name := range names[format:] {
		script, _ := migrations.ReadFile(name) // it was just listed
		if _, err := tx.ExecContext(ctx, string(script)); err != nil {
			return err
		}
	}
	return nil
}
