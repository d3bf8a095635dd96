package usage

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

// The index cuts a scope's visible entries into blocks. A block has one row for each term that any of its calls
// has, under the term and the position that the block follows. Entries after the last block are scanned.
const (
	postings storage.Table[posting] = "call_index"
	// boundaries starts the ID of an empty row at each block's last position. Only the ID is read, so damage is harmless.
	boundaries = "end/"
	// origin is before every position.
	origin = "0"

	blockSize = 256
)

// Index is the feed.Consumer that keeps the index of calls. It adds a block at a time, from the
// scope's first entry on, and so also reaches the calls that were stored before there was an index.
func (s Service) Index(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []feed.Item) error {
	end, err := s.boundaryBefore(ctx, in, "")
	if err != nil {
		return err
	}
	if err := s.stageLate(ctx, tx, in, end, items); err != nil {
		return err
	}
	// First, so that an entry which the scan misses will come as a late one.
	watermark, err := feed.Watermark(ctx, s.Gate.Store)
	if err != nil {
		return err
	}
	prefix := feed.ListPrefix(false)
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: prefix, After: prefix + end, Limit: blockSize}
	block, err := feed.Entries.Salvage(ctx, s.Gate.Store, query)
	if err != nil || len(block) < blockSize {
		return err
	}
	last := path.Base(block[blockSize-1].Key.ID)
	if last > watermark {
		return nil
	}
	for term, p := range postingsOf(block) {
		postings.New(in, term+end, p).Put(tx)
	}
	postings.New(in, boundaries+last, nil).Put(tx)
	return feed.ErrUnfinished
}

// stageLate adds the calls whose entries landed in blocks that had been indexed without them.
func (s Service) stageLate(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, end string, items []feed.Item,
) error {
	additions := map[string]posting{}
	for _, item := range items {
		if item.CopyOf == "" || item.CopyOf > end || item.Call == nil || item.Adds.Hidden {
			continue
		}
		start, err := s.boundaryBefore(ctx, in, item.CopyOf)
		if err != nil {
			return err
		}
		for term, c := range termsOf(*item.Call) {
			additions[term+start] = append(additions[term+start], group{c, []span{{Last: item.CopyOf}}})
		}
	}
	for id, more := range additions {
		row, err := postings.SalvageOne(ctx, s.Gate.Store, in, id)
		if err != nil {
			return err
		}
		if row.Damage == nil { // a damaged one stays so, which makes its readers scan
			row.Value = slices.Concat(row.Value, more)
			row.Put(tx)
		}
	}
	return nil
}

// boundaryBefore is where the last block before a position ends. With no position, it is where the index ends.
func (s Service) boundaryBefore(ctx context.Context, in contracts.Namespace, position string) (string, error) {
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: boundaries, Reverse: true, Limit: 1}
	if position != "" {
		query.After = boundaries + position
	}
	rows, err := postings.Salvage(ctx, s.Gate.Store, query)
	if len(rows) == 0 {
		return origin, err
	}
	return strings.TrimPrefix(rows[0].Key.ID, boundaries), err
}
