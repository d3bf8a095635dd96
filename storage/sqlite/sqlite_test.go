package sqlite_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
	"github.com/qilbee-tools/platform/storage/storagetest"
)

func open(t *testing.T, path string) *sqlite.Store {
	t.Helper()
	store, err := sqlite.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func TestContract(t *testing.T) {
	storagetest.Store(t, func(t *testing.T) func() storage.Store {
		path := filepath.Join(t.TempDir(), "odd name?#%.db")
		return func() storage.Store { return open(t, path) }
	})
}

// The driver ignores a misspelt setting, so ask SQLite what it was given.
func TestConnectionsAreDurableAndPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "q.db")
	db, err := sqlite.Connect(path, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "busy_timeout": "5000", "secure_delete": "1"} {
		var got string
		if err := db.GetContext(t.Context(), &got, "PRAGMA "+pragma); err != nil || got != want {
			t.Errorf("%s = %q, %v; want %q", pragma, got, err, want)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v; want mode 0600", info, err)
	}
}

func TestRefusesANewerDatabase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "q.db")
	open(t, path)
	db, err := sqlite.Connect(path, 1)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	db.MustExecContext(t.Context(), `INSERT INTO qilbee_migrations (version_id, is_applied) VALUES (999, 1)`)
	if _, err := sqlite.Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "schema version 999") {
		t.Errorf("Open = %v, want a refusal that names the version", err)
	}
}

func TestRestoringADatabaseThatWasNotClosedKeepsItsLastCommit(t *testing.T) {
	crashed, path := filepath.Join(t.TempDir(), "crashed.db"), filepath.Join(t.TempDir(), "q.db")
	last := storage.Record{Key: storage.Key{Kind: "thing"}}
	if err := open(t, crashed).Commit(t.Context(), storage.Change{Writes: []storage.Record{last}}); err != nil {
		t.Fatal(err)
	}
	if _, err := sqlite.Restore(t.Context(), crashed, path); err != nil {
		t.Fatal(err)
	}
	if files, _ := filepath.Glob(path + "*"); len(files) != 1 {
		t.Errorf("it left %q", files)
	}
	if _, err := open(t, path).Get(t.Context(), last.Key); err != nil {
		t.Error(err)
	}
}

func TestReadingABackupLeavesItAsItIs(t *testing.T) {
	path, backup := filepath.Join(t.TempDir(), "q.db"), filepath.Join(t.TempDir(), "backup.db")
	open(t, path)
	if err := sqlite.Backup(t.Context(), path, backup); err != nil {
		t.Fatal(err)
	}
	before, _ := os.ReadFile(backup)
	store, err := sqlite.OpenToRead(t.Context(), backup)
	if err != nil {
		t.Fatal(err)
	}
	errCommit := store.Commit(t.Context(), storage.Change{Writes: []storage.Record{{Key: storage.Key{Kind: "thing"}}}})
	store.Close()
	if after, _ := os.ReadFile(backup); errCommit == nil || !bytes.Equal(before, after) {
		t.Errorf("the file changed, or a commit gave %v", errCommit)
	}
}

func TestAnIdentitySurvivesARenameAndNoCopy(t *testing.T) {
	identity := func(path string) string {
		store := open(t, path)
		defer store.Close()
		identity, err := storage.Identity(t.Context(), store)
		if err != nil {
			t.Fatal(err)
		}
		return identity
	}
	dir := t.TempDir()
	first, renamed, copied := filepath.Join(dir, "a.db"), filepath.Join(dir, "b.db"), filepath.Join(dir, "c.db")
	before := identity(first)
	if err := errors.Join(os.Rename(first, renamed), sqlite.Backup(t.Context(), renamed, copied)); err != nil {
		t.Fatal(err)
	}
	if identity(renamed) != before || identity(copied) == before {
		t.Errorf("it was %q; renamed it is %q, and copied %q", before, identity(renamed), identity(copied))
	}
}
