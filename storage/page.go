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
		last := rows[len(rows)-1]
		position := last.Key.ID
		if q.Index == ByRank {
			position = last.Rank
		}
		page.Next = strings.TrimPrefix(position, q.Prefix)
	}
	page.Items = Undamaged(rows)
	return page, err
}
