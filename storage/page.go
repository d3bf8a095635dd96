package storage

import (
	"context"
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

var cursorPattern = regexp.MustCompile(`^[!-~]{0,512}$`)

// CheckCursor refuses a cursor that cannot be an ID or a rank.
func CheckCursor(cursor string) error {
	if !cursorPattern.MatchString(cursor) {
		return contracts.InvalidRequest.Errorf("the cursor is not one that this server gave")
	}
	return nil
}

// Page reads one page of the values that q selects by ID or by rank. It
// leaves out a record that does not decode, so a page that is not the last may be short.
func (t Table[T]) Page(
	ctx context.Context, store Store, q Query, request contracts.PageRequest,
) (contracts.Page[T], error) {
	rows, err := t.PageOfRows(ctx, store, q, request)
	page := contracts.Page[T]{Next: rows.Next}
	for _, row := range rows.Items {
		page.Items = append(page.Items, row.Value)
	}
	return page, err
}

// PageOfRows is Page with each value's key and rank.
func (t Table[T]) PageOfRows(
	ctx context.Context, store Store, q Query, request contracts.PageRequest,
) (page contracts.Page[Row[T]], err error) {
	if err := CheckCursor(request.Cursor); err != nil {
		return page, err
	}
	if request.Cursor != "" {
		q.After = q.Prefix + request.Cursor
	}
	// One extra row tells whether another page follows.
	q.Limit = request.Size() + 1
	rows, err := t.Salvage(ctx, store, q)
	if len(rows) == q.Limit {
		rows = rows[:request.Size()]
		page.Next = cursorAfter(q, rows[len(rows)-1].Row)
	}
	page.Items = Undamaged(rows)
	return page, err
}

// PageWhere is Page with only the values that keep accepts. It reads ever larger batches until the page is full or it
// has read maxRead records, so a page that is not the last may be short, or empty.
func (t Table[T]) PageWhere(
	ctx context.Context, store Store, q Query, request contracts.PageRequest, maxRead int, keep func(T) bool,
) (page contracts.Page[T], err error) {
	size := request.Size()
	for {
		batch, err := t.PageOfRows(ctx, store, q, request)
		if err != nil {
			return page, err
		}
		for i, row := range batch.Items {
			if keep(row.Value) {
				page.Items = append(page.Items, row.Value)
			}
			if len(page.Items) == size && i < len(batch.Items)-1 {
				page.Next = cursorAfter(q, row)
				return page, nil
			}
		}
		maxRead -= request.Size()
		if batch.Next == "" || len(page.Items) == size || maxRead <= 0 {
			page.Next = batch.Next
			return page, nil
		}
		request = contracts.PageRequest{Cursor: batch.Next, Limit: min(2*request.Size(), maxRead)}
	}
}

func cursorAfter[T any](q Query, row Row[T]) string {
	if q.Index == ByRank {
		return strings.TrimPrefix(row.Rank, q.Prefix)
	}
	return strings.TrimPrefix(row.Key.ID, q.Prefix)
}
