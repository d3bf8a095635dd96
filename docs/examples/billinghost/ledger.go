package main

import (
	"context"
	"database/sql"
	"fmt"

	_ "modernc.org/sqlite"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver"
)

// A charge is under its event's ID. The trigger runs only for one that is new, so a repeat adds nothing to a total.
const schema = `
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS charges (event TEXT PRIMARY KEY, tenant, hidden, tool, caller, calls, wall_ms, cpu_ms, unmeasured);
CREATE TABLE IF NOT EXISTS totals (
	tenant, hidden, tool, caller, calls, wall_ms, cpu_ms, unmeasured, PRIMARY KEY (tenant, hidden, tool, caller)
);
CREATE TRIGGER IF NOT EXISTS add_charge AFTER INSERT ON charges BEGIN
	INSERT INTO totals
	VALUES (new.tenant, new.hidden, new.tool, new.caller, new.calls, new.wall_ms, new.cpu_ms, new.unmeasured)
	ON CONFLICT DO UPDATE SET calls = calls + new.calls, wall_ms = wall_ms + new.wall_ms,
		cpu_ms = cpu_ms + new.cpu_ms, unmeasured = unmeasured + new.unmeasured;
END`

// ledger is in the host's own database.
type ledger struct {
	db     *sql.DB
	credit int64
}

func openLedger(ctx context.Context, path string, credit int64) (ledger, error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return ledger{}, err
	}
	db.SetMaxOpenConns(1)
	_, err = db.ExecContext(ctx, schema)
	return ledger{db, credit}, err
}

// record is the subscriber. It returns nil only once the charges are on disk.
func (l ledger) record(ctx context.Context, events []contracts.Event) error {
	tx, err := l.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, event := range events {
		used := event.Usage
		if used == nil {
			continue
		}
		_, err := tx.ExecContext(
			ctx, "INSERT INTO charges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
			event.ID, event.Tenant, used.Hidden, used.Tool, used.Caller,
			used.Calls, used.WallMS, used.CPUMS, used.Unmeasured,
		)
		if err != nil {
			return fmt.Errorf("charge %s: %w", event.ID, err)
		}
	}
	return tx.Commit()
}

// totals leaves out the calls on hidden cases, whose number a team's authors must not learn.
func (l ledger) totals(ctx context.Context, tenant string) (totals []contracts.UsageTotal, _ error) {
	const query = `SELECT tool, caller, calls, wall_ms, cpu_ms, unmeasured FROM totals
		WHERE tenant = ? AND NOT hidden ORDER BY tool || '/' || caller`
	rows, err := l.db.QueryContext(ctx, query, tenant)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var t contracts.UsageTotal
		if err := rows.Scan(&t.Tool, &t.Caller, &t.Calls, &t.WallMS, &t.CPUMS, &t.Unmeasured); err != nil {
			return nil, err
		}
		t.LowerBound = t.Unmeasured > 0
		totals = append(totals, t)
	}
	return totals, rows.Err()
}

// checkCredit is the hook before each call. The ledger is a second or two behind, so a team can overshoot by that much.
func (l ledger) checkCredit(ctx context.Context, call refserver.NewCall) error {
	var made int64
	const query = "SELECT coalesce(sum(calls), 0) FROM totals WHERE tenant = ? AND NOT hidden"
	if err := l.db.QueryRowContext(ctx, query, call.Tenant).Scan(&made); err != nil {
		return err
	}
	if made >= l.credit {
		return contracts.CallDeclined.Errorf("your team has used its credit of %d calls", l.credit)
	}
	return nil
}
