package integrity

import (
	"cmp"
	"context"
	"slices"

	"github.com/qilbee-tools/platform/storage"
)

// group is one record, or the records of joined kinds that have one tenant, scope and ID.
type group []storage.Record

// singly puts each record in a group of its own.
func singly(records []storage.Record) (page []group) {
	for record := range slices.Chunk(records, 1) {
		page = append(page, record)
	}
	return page
}

// walk sends each record once, in pages of bounded size. It sends all of some joined kinds when it first meets one.
func (c *checker) walk(ctx context.Context, store storage.Walker, send func(page []group) error) error {
	sent := map[string]bool{}
	for after := (storage.Key{}); ; {
		records, err := store.Walk(ctx, after)
		if err != nil || len(records) == 0 {
			return err
		}
		plain := slices.IndexFunc(records, c.isJoined)
		if plain < 0 {
			plain = len(records)
		}
		if plain > 0 {
			after, err = records[plain-1].Key, send(singly(records[:plain]))
		} else {
			kind := c.kinds[records[0].Kind]
			if !sent[kind.joined[0]] {
				sent[kind.joined[0]], err = true, walkJoined(ctx, store, kind.joined, send)
			}
			after = storage.Key{Kind: kind.Name + "\x01"} // past all of its records
		}
		if err != nil {
			return err
		}
	}
}

// isJoined leaves out a key that has only a kind, since a cursor starts after that.
func (c *checker) isJoined(record storage.Record) bool {
	return c.kinds[record.Kind].joined != nil && record.Key != storage.Key{Kind: record.Kind}
}

// walkJoined is a merge join of some kinds.
func walkJoined(ctx context.Context, store storage.Walker, kinds []string, send func(page []group) error) error {
	cursors := make([]*cursor, len(kinds))
	for i, kind := range kinds {
		cursors[i] = &cursor{after: storage.Key{Kind: kind}}
	}
	for {
		for _, c := range cursors {
			if err := c.fill(ctx, store); err != nil {
				return err
			}
		}
		var page []group
		for g := takeGroup(cursors); g != nil; g = takeGroup(cursors) {
			page = append(page, g)
		}
		if page == nil {
			return nil
		}
		if err := send(page); err != nil {
			return err
		}
	}
}

// cursor is a place among the records of one kind.
type cursor struct {
	after  storage.Key
	unsent []storage.Record
	ended  bool
}

func (c *cursor) needsRecords() bool { return len(c.unsent) == 0 && !c.ended }

func (c *cursor) fill(ctx context.Context, store storage.Walker) error {
	if !c.needsRecords() {
		return nil
	}
	records, err := store.Walk(ctx, c.after)
	c.unsent = slices.DeleteFunc(records, func(r storage.Record) bool { return r.Kind != c.after.Kind })
	c.ended = len(c.unsent) == 0 || len(c.unsent) < len(records)
	if !c.ended {
		c.after = c.unsent[len(c.unsent)-1].Key
	}
	return err
}

// takeGroup takes the first group, unless a cursor has yet to read what may belong in it.
func takeGroup(cursors []*cursor) (g group) {
	var first *storage.Record
	for _, c := range cursors {
		if c.needsRecords() {
			return nil
		}
		if len(c.unsent) > 0 && (first == nil || compareIDs(&c.unsent[0], first) < 0) {
			first = &c.unsent[0]
		}
	}
	for _, c := range cursors {
		if len(c.unsent) > 0 && compareIDs(&c.unsent[0], first) == 0 {
			g, c.unsent = append(g, c.unsent[0]), c.unsent[1:]
		}
	}
	return g
}

func compareIDs(a, b *storage.Record) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.ID, b.ID))
}
