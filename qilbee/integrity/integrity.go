// Package integrity verifies every record of a store, while servers go on
// writing to it. It knows no rule: each package gives the Kinds of its own tables.
package integrity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/storage"
)

const (
	examsAtOnce, lightExamsAtOnce = 4, 128
	// maxExams is how often a record that keeps changing is examined before its fault is reported.
	maxExams = 20
)

// Damage is a record, and the first fault that was found in it. Each field may quote stored text, so escape it.
type Damage struct {
	Kind   string `json:"kind"`
	Tenant string `json:"tenant"`
	Scope  string `json:"scope"`
	ID     string `json:"id"`
	Fault  string `json:"fault"`
}

// Count is how many records were examined, and how many of those are damaged.
type Count struct {
	Records int `json:"records"`
	Damaged int `json:"damaged"`
}

// Summary counts all records, and those of each known kind.
type Summary struct {
	Count
	Kinds map[string]Count `json:"kinds"`
}

// Check examines each record, and tells found of the damaged ones in the order of their keys,
// except that Joined kinds come together. It writes nothing. An error means that it did not get to the end.
func Check(ctx context.Context, store storage.Walker, kinds []Kind, found func(Damage)) (Summary, error) {
	c, summary := newChecker(store, kinds), Summary{Kinds: map[string]Count{}}
	for _, kind := range kinds {
		summary.Kinds[kind.Name] = Count{}
	}
	// The next page is read while one is examined.
	pages := make(chan []group)
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error {
		defer close(pages)
		return c.walk(ctx, store, func(page []group) error {
			select {
			case pages <- page:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	work.Go(func() error {
		for page := range pages {
			if err := c.examinePage(ctx, page, &summary, found); err != nil {
				return err
			}
		}
		return nil
	})
	err := work.Wait()
	return summary, err
}

// CheckDue is Check for the work in progress: the first thousand records of each kind that have a due time.
func CheckDue(ctx context.Context, store storage.Store, kinds []Kind, found func(Damage)) error {
	const limit = 1000
	c, someday := newChecker(store, kinds), time.Now().AddDate(100, 0, 0)
	for _, kind := range kinds {
		records, err := store.Scan(
			ctx, storage.Query{Index: storage.ByDue, Kind: kind.Name, DueBy: someday, Limit: limit},
		)
		if err != nil {
			return err
		}
		if err := c.examinePage(ctx, singly(records), new(Summary), found); err != nil {
			return err
		}
	}
	return nil
}

func (s *Summary) add(kind string, damaged bool) {
	bump := func(c Count) Count {
		c.Records++
		if damaged {
			c.Damaged++
		}
		return c
	}
	s.Count = bump(s.Count)
	if count, known := s.Kinds[kind]; known {
		s.Kinds[kind] = bump(count)
	}
}

type checker struct {
	store    storage.Store
	kinds    map[string]Kind
	verified memo.Cache[any, struct{}]
}

func newChecker(store storage.Store, kinds []Kind) *checker {
	c := &checker{store: store, kinds: map[string]Kind{}}
	for _, kind := range kinds {
		c.kinds[kind.Name] = kind
	}
	return c
}

// examinePage counts a page's records, and tells found of the damaged ones.
func (c *checker) examinePage(ctx context.Context, page []group, summary *Summary, found func(Damage)) error {
	workers := lightExamsAtOnce
	if slices.ContainsFunc(page, func(g group) bool { return !c.kinds[g[0].Kind].light }) {
		workers = examsAtOnce
	}
	faults := make([][]string, len(page))
	exams, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(workers, len(page)) {
		// One goroutine makes many exams, since a new one would have to grow its stack again.
		exams.Go(func() (err error) {
			for i := taken.Add(1) - 1; i < int64(len(page)) && err == nil; i = taken.Add(1) - 1 {
				faults[i], err = c.examineGroup(ctx, page[i])
			}
			return err
		})
	}
	if err := exams.Wait(); err != nil {
		return err
	}
	for i, g := range page {
		for j, record := range g {
			summary.add(record.Kind, faults[i][j] != "")
			if faults[i][j] != "" {
				found(Damage{record.Kind, record.Tenant, record.Scope, record.ID, faults[i][j]})
			}
		}
	}
	return nil
}

// examineGroup returns each record's fault, or "".
func (c *checker) examineGroup(ctx context.Context, g group) (faults []string, err error) {
	faults, atHand := make([]string, len(g)), make([]heldRecord, len(g))
	for i, record := range g {
		atHand[i].Record = record
	}
	for i := 0; i < len(g) && err == nil; i++ {
		faults[i], err = c.examine(ctx, g[i], atHand)
	}
	return faults, err
}

// examine reports a fault only when two exams in a row read the same versions
// of the same records. Versions only rise, so all that they read was there at one
// instant. A snapshot would do as much, but would hold back the database's clean-up for the whole check.
func (c *checker) examine(ctx context.Context, record storage.Record, atHand []heldRecord) (fault string, err error) {
	var earlier uint64
	for range maxExams {
		w := newTracedStore(c.store, record, atHand)
		wrong := c.verify(ctx, w, record)
		if wrong != nil && followsFromDeletion(ctx, w, record) {
			wrong = nil
		}
		if err := cmp.Or(ctx.Err(), w.failure); err != nil || wrong == nil {
			return "", err
		}
		fault = fmt.Sprintf("%.1000s", wrong)
		if w.trace.Sum64() == earlier {
			break
		}
		earlier, atHand = w.trace.Sum64(), nil // the next exam must read everything again
		switch record, err = c.store.Get(ctx, record.Key); {
		case errors.Is(err, storage.ErrNotFound):
			return "the database lists it, but cannot find it by its key", nil
		case err != nil:
			return "", err
		}
	}
	return fault, nil
}

func (c *checker) verify(ctx context.Context, w *tracedStore, record storage.Record) (fault error) {
	kind, known := c.kinds[record.Kind]
	if !known {
		return errors.New("this version of Qilbee knows no such kind of record")
	}
	// The rules were written for whole records, and one that trips them must not hide the rest.
	defer func() {
		if cause := recover(); cause != nil && fault == nil {
			fault = fmt.Errorf("it is too malformed to verify: %v", cause)
		}
	}()
	kind.verify(Exam{
		Store:    w,
		Ctx:      ctx,
		In:       contracts.Namespace{Tenant: record.Tenant, Scope: record.Scope},
		ID:       record.ID,
		Rank:     record.Rank,
		Due:      record.Due,
		kind:     record.Kind,
		traced:   w,
		fault:    &fault,
		verified: &c.verified,
	}, record.Value)
	return fault
}
