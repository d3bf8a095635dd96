package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Backup writes the database at path, as it is at one moment, to a new file. The database may be in use.
func Backup(ctx context.Context, path, to string) error {
	if _, err := os.Stat(path); err != nil {
		return err
	}
	if _, err := os.Lstat(to); err == nil {
		return fmt.Errorf("%s exists: a backup replaces no file", to)
	}
	db, err := Connect(path, 1)
	if err != nil {
		return err
	}
	defer db.Close()
	return writeAtomically(to, func(partial *os.File) error {
		_, err := db.ExecContext(ctx, `VACUUM INTO ?`, partial.Name())
		return err
	})
}

// Restore puts a copy of a backup in the place of the database at path, which must not be
// in use. It returns where it has kept that one, if there was one.
func Restore(ctx context.Context, backup, path string) (kept string, err error) {
	err = writeAtomically(path, func(partial *os.File) error {
		// A database that was not closed has its last commits in a log beside it.
		log := partial.Name() + "-wal"
		defer func() { _ = os.Remove(log) }()
		if err := copyFile(backup+"-wal", log); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if err := copyFile(backup, partial.Name()); err != nil {
			return err
		}
		if err := checkAndMigrate(ctx, partial.Name()); err != nil {
			return fmt.Errorf("%s cannot be restored: %w", backup, err)
		}
		kept, err = setAside(path)
		return err
	})
	return kept, err
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// writeAtomically gives a file its name only once it is whole and durable.
func writeAtomically(path string, fill func(partial *os.File) error) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	partial, err := os.CreateTemp(dir.Name(), filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	if err = fill(partial); err == nil {
		err = partial.Sync()
	}
	if err := errors.Join(err, partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return err
	}
	return dir.Sync()
}

// checkAndMigrate refuses a file that is not a whole Qilbee database, and migrates one that is.
func checkAndMigrate(ctx context.Context, path string) error {
	db, err := Connect(path, 1)
	if err != nil {
		return err
	}
	var verdict string
	err = db.GetContext(ctx, &verdict, `
		SELECT iif(EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'records'), quick_check, 'it is not a Qilbee database') FROM pragma_quick_check LIMIT 1`)
	if err := errors.Join(err, db.Close()); err != nil || verdict != "ok" {
		return cmp.Or(err, errors.New(verdict))
	}
	store, err := Open(ctx, path)
	if err != nil {
		return err
	}
	return store.Close()
}

// setAside takes the write-ahead log along, which would otherwise be replayed over the backup.
func setAside(path string) (kept string, err error) {
	aside := path + ".replaced-" + time.Now().UTC().Format("20060102T150405.000")
	for _, suffix := range []string{"", "-wal", "-shm"} {
		switch err := os.Rename(path+suffix, aside+suffix); {
		case err == nil:
			kept = aside
		case !errors.Is(err, os.ErrNotExist):
			return kept, err
		}
	}
	return kept, nil
}
