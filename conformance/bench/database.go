package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

// durablePostgres describes the server, and refuses one on which a party could skip the disk.
func durablePostgres(ctx context.Context) (string, error) {
	address := os.Getenv(postgrestest.Variable)
	if address == "" {
		return "", errors.New(postgrestest.Variable + " is not set: run make bench, which starts a PostgreSQL")
	}
	db, err := sql.Open("postgres", address)
	if err != nil {
		return "", err
	}
	defer db.Close()
	var version, fsync, commit, buffers string
	err = db.QueryRowContext(ctx, `SELECT current_setting('server_version'), current_setting('fsync'),
		current_setting('synchronous_commit'), current_setting('shared_buffers')`).Scan(&version, &fsync, &commit, &buffers)
	if err == nil && (fsync != "on" || commit != "on") {
		err = errors.New("PostgreSQL must have fsync and synchronous_commit on")
	}
	return fmt.Sprintf("PostgreSQL %s, fsync and synchronous_commit on, shared_buffers %s", version, buffers), err
}

// database is a schema that one party has to itself.
type database struct {
	*sql.DB
	schema string
	url    *url.URL
}

func (b *bench) newDatabase(ctx context.Context) (*database, error) {
	address, err := url.Parse(os.Getenv(postgrestest.Variable))
	if err != nil {
		return nil, errors.New(postgrestest.Variable + " is not a URL")
	}
	d := &database{schema: "bench_" + newID(), url: address}
	query := address.Query()
	query.Set("search_path", d.schema)
	address.RawQuery = query.Encode()
	if d.DB, err = sql.Open("postgres", address.String()); err != nil {
		return nil, err
	}
	if _, err := d.ExecContext(ctx, "CREATE SCHEMA "+d.schema); err != nil {
		return nil, err
	}
	b.afterGroup(func() error {
		_, err := d.ExecContext(context.WithoutCancel(ctx), "DROP SCHEMA "+d.schema+" CASCADE")
		return errors.Join(err, d.Close())
	})
	return d, nil
}

// catchUp waits until every call has been counted, indexed and moved to the history.
func (d *database) catchUp(ctx context.Context) error {
	// Those jobs wake every second or two. Much longer means that a turn was not charged for all its work.
	const usual = 4 * time.Second
	const query = `SELECT EXISTS (SELECT FROM recent_records WHERE kind = 'feed_cursor' AND due IS NOT NULL)
		OR EXISTS (SELECT FROM recent_records WHERE kind = 'usage_entry')
		OR EXISTS (SELECT FROM recent_records WHERE kind = 'invocation' AND due IS NULL)`
	start := time.Now()
	behind, err := wait.Poll(ctx, 30*time.Minute, 100*time.Millisecond, func() (behind, done bool, err error) {
		err = d.QueryRowContext(ctx, query).Scan(&behind)
		return behind, !behind, err
	})
	if behind {
		return cmp.Or(ctx.Err(), errors.New("background work had not ended after 30 minutes"))
	}
	if took := time.Since(start); took > usual {
		detail("note", "background work went on for %.1fs after a turn", took.Seconds())
	}
	return err
}
