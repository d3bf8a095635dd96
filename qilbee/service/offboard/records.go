package offboard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/qilbee/service/usage"
	"github.com/qilbee-tools/platform/storage"
)

// isKept reports whether a deleted tenant keeps its records of a kind. They are its IDs, its
// usage, its audit log, and the records through which its files are removed. A new kind is not kept.
func isKept(kind string) bool {
	kept := slices.Concat(
		access.RecordKinds(), feed.RecordKinds(callstore.Invocations), usage.RecordKinds(), meter.RecordKinds(),
		audit.RecordKinds(), files.RecordKinds(nil),
	)
	return kind == string(callstore.Invocations) ||
		slices.ContainsFunc(kept, func(k integrity.Kind) bool { return k.Name == kind })
}

// blankRecords puts a tombstone in place of each record of every kind in the store that is not kept.
func (p *pass) blankRecords(ctx context.Context) error {
	for after := (storage.Key{}); ; {
		next, err := p.recordsAfter(ctx, after)
		if err != nil || len(next) == 0 {
			return err
		}
		kind := next[0].Kind
		if !isKept(kind) {
			if err := p.walk(ctx, kind, blank); err != nil {
				return err
			}
		}
		after = storage.Key{Kind: kind + "\x01"} // which sorts just after all of this kind
	}
}

func blank(tx *storage.Tx, records []storage.Record) error {
	for _, record := range records {
		if !record.IsTombstone() || !record.Due.IsZero() {
			tx.Replace(record.Tombstone())
		}
	}
	return nil
}

// walk visits the tenant's records of a kind, in all scopes, and commits what is staged for each page.
func (p *pass) walk(ctx context.Context, kind string, visit func(*storage.Tx, []storage.Record) error) error {
	first := storage.Key{Kind: kind, Tenant: p.tenant}
	for after := first; ; {
		var page []storage.Record
		err := storage.Transact(ctx, p.store, func(tx *storage.Tx) (err error) {
			if page, err = p.recordsAfter(ctx, after); err != nil {
				return err
			}
			page = slices.DeleteFunc(
				page,
				func(r storage.Record) bool { return r.Kind != kind || r.Tenant != p.tenant },
			)
			if after == first { // a walk leaves out the key that it starts from
				if record, err := p.store.Get(ctx, first); err == nil {
					page = slices.Insert(page, 0, record)
				} else if !errors.Is(err, storage.ErrNotFound) {
					return err
				}
			}
			tx.Scrub()
			return visit(tx, page)
		})
		if err != nil || len(page) == 0 || page[len(page)-1].Key == first {
			return err
		}
		after = page[len(page)-1].Key
	}
}

func (p *pass) recordsAfter(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	walker, walks := storage.AsWalker(p.store)
	if !walks {
		return nil, fmt.Errorf("%w: the store cannot list its records", errors.ErrUnsupported)
	}
	return walker.Walk(ctx, after)
}
