package sqlstore

import (
	"context"

	"github.com/qilbee-tools/platform/storage"
)

const (
	// WalkRecords is the most that a page of a walk has.
	WalkRecords = 500
	// SmallValue is the largest value that a walk reads together with others.
	SmallValue = 16 << 10
	// A page ends once its larger values add up to walkBytes.
	walkBytes = 8 << 20
)

// SizedRow has no Value if its Size is over SmallValue.
type SizedRow struct {
	Row
	Size int
}

// WalkPage makes a page of a walk from rows, and reads each large one by itself.
func WalkPage(ctx context.Context, store storage.Store, rows []SizedRow) (records []storage.Record, err error) {
	for large := 0; err == nil && len(records) < len(rows) && large < walkBytes; {
		row := rows[len(records)]
		record := row.Record()
		if row.Size > SmallValue {
			record, err = store.Get(ctx, record.Key)
			large += row.Size
		}
		records = append(records, record)
	}
	return records, err
}
