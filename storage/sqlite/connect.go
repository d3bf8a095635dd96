package sqlite

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"

	"github.com/jmoiron/sqlx"
	_ "modernc.org/sqlite" // the driver
)

// WAL with anything below FULL can lose an acknowledged commit to a power cut (S1).
// Without secure_delete, an erased value would stay in the file's free space.
const durableSettings = "_txlock=immediate&_busy_timeout=5000&_journal_mode=WAL&_synchronous=FULL&_pragma=secure_delete(ON)"

// Connect opens a pool on any SQLite file, with the settings that make a commit
// durable. A new file is readable by its owner alone.
func Connect(path string, connections int) (*sqlx.DB, error) {
	// Only a new file is opened here: closing one that SQLite has open would drop its locks.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !os.IsExist(err) {
		return nil, err
	}
	return connect(path, durableSettings, connections)
}

func connectToRead(path string, connections int) (*sqlx.DB, error) {
	return connect(path, "mode=ro&_busy_timeout=5000", connections)
}

func connect(path, settings string, connections int) (*sqlx.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	db, err := sqlx.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: settings}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

// Scrub empties the write-ahead log of a file from Connect, which is the last place that holds replaced values.
func Scrub(ctx context.Context, db *sqlx.DB) error {
	var blocked bool
	err := db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&blocked, new(int), new(int))
	if err == nil && blocked {
		return errors.New("a long read keeps the write-ahead log from being emptied")
	}
	return err
}
