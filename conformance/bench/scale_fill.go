package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/lib/pq"
	"golang.org/x/sync/errgroup"
)

// Copies get their own names wherever these appear in a record.
const (
	// modelCall is as long as a copy's ID, and has no part that packing could find elsewhere.
	modelCall        = "qwzxjkvbnmpyghtrusil"
	modelTool        = "themodeltool"
	modelDescription = "The model description."
)

var modelQuestion = message{21}

// filledServer is a server whose database holds copies of one real call and of one real release.
// The copied tools can be listed and found, but not called: their digests are the model's.
type filledServer struct {
	*server
	receipts     int
	descriptions []string
}

// stride spreads the copies' IDs over the same range as newID's.
func (s *filledServer) stride() int { return (1 << 40) / s.receipts }

func (s *filledServer) copiedID(n int) string { return fmt.Sprintf("%010xcopiedcall", n*s.stride()) }

func (s *filledServer) fill(ctx context.Context) error {
	start, model := time.Now(), trivialTool
	model.name, model.push.Function, model.push.Description = modelTool, trivialTool.name, modelDescription
	callModel := func(ctx context.Context) error { return trivialTool.call(ctx, s.client, modelCall, modelQuestion) }
	err := inOrder(ctx,
		// These write what all tools and calls share, which is then no part of a model.
		func(ctx context.Context) error { return trivialTool.ship(ctx, s.client) },
		trivialTool.calls(s.client),
		callModel,
		s.capture("model_tool", func(ctx context.Context) error { return model.ship(ctx, s.client) }),
		s.execute(captureCall),
		s.multiply,
		// This call wakes the index of calls, which then takes in the copies.
		trivialTool.calls(s.client),
		s.db.catchUp,
		// Or autovacuum and the checkpointer would do this during the measures.
		s.execute(`VACUUM ANALYZE recent_records, history`),
		s.execute(`CHECKPOINT`),
	)
	if err != nil {
		return fmt.Errorf("fill the database: %w", err)
	}
	const query = `SELECT pg_size_pretty(pg_total_relation_size('recent_records') + pg_total_relation_size('history'))`
	var size string
	err = s.db.QueryRowContext(ctx, query).Scan(&size)
	detail("filled", "%d receipts and %d tools, %s, in %.0fs",
		s.receipts, len(s.descriptions), size, time.Since(start).Seconds())
	return err
}

// capture keeps in a table whatever records an act adds, so that no list of their kinds can go stale.
// A record's tail is the last part of its ID, which a copy replaces if the ID has no name in it.
func (s *filledServer) capture(table string, act operation) operation {
	return func(ctx context.Context) error {
		return inOrder(ctx,
			s.db.catchUp,
			s.execute(`CREATE TABLE earlier AS SELECT kind, tenant, scope, id FROM records`),
			act,
			s.db.catchUp,
			s.execute(`CREATE TABLE `+table+` AS
				SELECT kind, tenant, scope, id, version, rank, convert_from(value, 'UTF8') AS body, substring(id FROM '[^/]*$') AS tail
				FROM records WHERE (kind, tenant, scope, id) NOT IN (TABLE earlier);
				DROP TABLE earlier; ANALYZE `+table),
		)
	}
}

func (s *filledServer) multiply(ctx context.Context) error {
	steps := []operation{
		s.execute(copyTools, pq.StringArray(s.descriptions), modelTool, modelDescription),
		s.execute(setEdition, firstEdition+len(s.descriptions)),
	}
	// PostgreSQL gives an INSERT one core.
	for part, parts := 0, runtime.NumCPU(); part < parts; part++ {
		from, to := s.receipts*part/parts, s.receipts*(part+1)/parts
		steps = append(steps, s.execute(copyCalls, to, s.stride(), from))
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, step := range steps {
		group.Go(func() error { return step(ctx) })
	}
	return group.Wait()
}

const setEdition = `UPDATE recent_records SET version = version + 1, value = convert_to($1::text, 'UTF8')
	WHERE kind = 'listing_edition'`

// captureCall keeps the model call's two rows of the history. Its packed invocation takes its ID from its key,
// and its packed entry in the feed has the ID as text.
const captureCall = `CREATE TABLE model_call AS
	SELECT *, position('` + modelCall + `' IN value) AS at, substring(id FROM '[^-]*$') AS tail FROM history
	WHERE id = '` + modelCall + `' OR position('` + modelCall + `' IN value) > 0; ANALYZE model_call`

// A copy of the entry keeps the time in its position, which its packed value may refer to.
const copyCalls = `
	INSERT INTO history
	SELECT version, input_version, result_version, keyspace, replace(id, tail, new), replace(rank, tail, new),
		CASE at WHEN 0 THEN value ELSE overlay(value PLACING convert_to(name, 'UTF8') FROM at) END, input, result
	FROM (SELECT lpad(to_hex(n * $2::bigint), 10, '0') || 'copiedcall' AS name FROM generate_series($3::int, $1::int - 1) n OFFSET 0) copies,
		model_call,
		LATERAL (SELECT CASE at WHEN 0 THEN name ELSE left(name, length(tail)) END AS new) renaming`

// firstEdition is above those of the real releases. A listing's rank is its edition.
const firstEdition = 100

// copyTools leaves it to the server to embed the copies.
var copyTools = fmt.Sprintf(`
	INSERT INTO recent_records (kind, tenant, scope, id, version, rank, value)
	SELECT kind, tenant, scope, replace(id, old, new), version,
		CASE kind WHEN 'listing' THEN lpad((%d + n)::text, 12, '0') ELSE replace(replace(rank, old, new), $2::text, name) END,
		convert_to(replace(replace(body, $2, name), $3::text, description), 'UTF8')
	FROM (SELECT n, description, 'copy_' || n AS name FROM unnest($1::text[]) WITH ORDINALITY given (description, n)) copies,
		model_tool,
		LATERAL (SELECT CASE WHEN strpos(id, $2) > 0 THEN $2 ELSE tail END AS old,
			CASE WHEN strpos(id, $2) > 0 THEN name ELSE '00' || md5(name || id) END AS new) renaming
	WHERE kind NOT IN ('tool_embedding', 'embedding_job')`, firstEdition)

func (s *filledServer) execute(statement string, arguments ...any) operation {
	return func(ctx context.Context) error {
		_, err := s.db.ExecContext(ctx, statement, arguments...)
		return err
	}
}

func inOrder(ctx context.Context, steps ...operation) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
