package journal

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

const (
	// maxRequests and maxRequestFieldBytes bound what one operation can make the journal keep.
	maxRequests, maxRequestFieldBytes = 256, 512

	countRequests = `SELECT coalesce(json_array_length(requests), 0) FROM operations WHERE operation = ? AND NOT ended`
	appendRequest = `UPDATE operations SET requests = json_insert(coalesce(requests, '[]'), '$[#]', json(?))
		WHERE operation = ?`
)

// NoteRequest durably records a request that a running operation is about to send, for its report if it is lost.
// It keeps the first 256, and cuts a long path. After an error, the request must not be sent.
func (j *Journal) NoteRequest(operation string, r contracts.SentRequest) error {
	for _, field := range []*string{&r.Method, &r.Host, &r.Path} {
		*field = strings.ToValidUTF8((*field)[:min(len(*field), maxRequestFieldBytes)], "")
	}
	encoded, err := strictjson.Marshal(r)
	if err != nil {
		return err
	}
	err = j.commits.transact(func(ctx context.Context, tx *sqlx.Tx) error {
		var noted int
		count := tx.StmtxContext(ctx, j.prepared[countRequests]) //nolint:sqlclosecheck // the transaction closes it
		err := count.GetContext(ctx, &noted, operation)
		if err != nil || noted >= maxRequests {
			return err
		}
		_, err = tx.StmtxContext(ctx, j.prepared[appendRequest]).ExecContext(ctx, string(encoded), operation)
		return err
	})
	if errors.Is(err, sql.ErrNoRows) {
		return errors.New("the operation is not running")
	}
	return err
}

// addRequests puts the noted requests into the ending of an operation that was lost. It leaves others alone.
func addRequests(ctx context.Context, from sqlx.QueryerContext, operation string, e *Ending) error {
	if e.Outcome != contracts.OutcomeLost {
		return nil
	}
	var noted []byte
	err := sqlx.GetContext(ctx, from, &noted, `SELECT (SELECT requests FROM operations WHERE operation = ?)`, operation)
	if err != nil {
		return err
	}
	traffic := contracts.Traffic{Reached: []string{}, Refused: []string{}}
	if e.Result.Hosts != nil {
		traffic = *e.Result.Hosts
	}
	// A damaged list must not keep the journal from opening.
	if strictjson.Unmarshal(noted, &traffic.Requests) == nil {
		e.Result.Hosts = &traffic
	}
	return nil
}
