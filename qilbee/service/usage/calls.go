package usage

import (
	"cmp"
	"context"
	"path"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// searchDepth is about the most rows that one page reads and does not show.
	searchDepth = 5000
	// rowsPerRead is the most postings or entries that a filtered list reads at once.
	rowsPerRead = 64
	// future is after every position.
	future = "~"
)

// Calls lists a scope's settled calls, newest first, and never those on hidden
// cases. A filtered page may be short, or empty, and still have a next.
func (s Service) Calls(
	ctx context.Context, caller contracts.Principal, scope string, filter contracts.CallFilter,
	request contracts.PageRequest,
) (page contracts.Page[contracts.CallSummary], err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "call.list", contracts.CallReaders()...)
	if err == nil && filter.Tool != "" {
		err = contracts.CheckName("tool", filter.Tool)
	}
	if err == nil && strings.ContainsFunc(request.Cursor, func(r rune) bool { return r < '!' || r > '~' }) {
		err = contracts.InvalidRequest.Errorf("the cursor is not one that this server gave")
	}
	if err != nil {
		return page, err
	}
	return s.list(ctx, permit.In, filter, request)
}

func (s Service) list(
	ctx context.Context, in contracts.Namespace, filter contracts.CallFilter, request contracts.PageRequest,
) (contracts.Page[contracts.CallSummary], error) {
	l := &listing{
		Service: s, in: in, filter: filter, size: request.Size(),
		floor: positionAt(filter.Since, origin), before: positionAt(filter.Until, future),
	}
	l.before = min(l.before, cmp.Or(request.Cursor, future))
	err := l.fill(ctx)
	return l.page, err
}

// positionAt is before the positions of a time, and after all earlier ones.
func positionAt(at time.Time, ifZero string) string {
	if at.IsZero() {
		return ifZero
	}
	position, _, _ := strings.Cut(storage.Rank(at), "-")
	return position
}

// listing is a page being filled, from the newest position down.
type listing struct {
	Service
	in     contracts.Namespace
	filter contracts.CallFilter
	size   int
	// The positions that remain are from floor, up to but without before.
	floor, before string

	page contracts.Page[contracts.CallSummary]
	// lastShown is the position of the page's last call.
	lastShown string
	passed    int
}

func (l *listing) done() bool { return l.page.Next != "" || l.before <= l.floor }

func (l *listing) fill(ctx context.Context) error {
	if f := l.filter; f.Caller == "" && f.State == "" && !f.Released { // the entries' own orders answer it
		return l.scan(ctx, origin, l.size+1)
	}
	// Most calls succeed, and most scopes have few callers, so the newest entries often fill the page.
	if cmp.Or(l.filter.State, contracts.StateSucceeded) == contracts.StateSucceeded && !l.done() {
		if err := l.scanOnce(ctx, origin, l.size+1); err != nil || l.done() {
			return err
		}
	}
	end, err := l.boundaryBefore(ctx, l.in, "")
	if err != nil {
		return err
	}
	if err := l.scan(ctx, justAfter(end), rowsPerRead); err != nil {
		return err
	}
	term := termOf(l.filter)
	query := storage.Query{Tenant: l.in.Tenant, Scope: l.in.Scope, Prefix: term, Reverse: true, Limit: rowsPerRead}
	for query.After = term + l.before; !l.done(); {
		rows, err := postings.Salvage(ctx, l.Gate.Store, query)
		if err != nil {
			return err
		}
		for _, row := range rows {
			if err := l.readBlock(ctx, row); err != nil || l.done() {
				return err
			}
		}
		if len(rows) < rowsPerRead {
			break
		}
		query.After = rows[len(rows)-1].Key.ID
	}
	return nil
}

func (l *listing) readBlock(ctx context.Context, row storage.Salvaged[posting]) error {
	start := justAfter(path.Base(row.Key.ID))
	if row.Damage != nil {
		return l.scan(ctx, start, rowsPerRead)
	}
	for _, s := range row.Value.spansFor(l.filter) {
		l.before = min(l.before, justAfter(s.Last))
		if err := l.scan(ctx, s.first(), min(s.Width+1, rowsPerRead)); err != nil || l.done() {
			return err
		}
	}
	l.before = min(l.before, start)
	l.pass()
	return nil
}

// scan reads the entries down to a position, limit at a time.
func (l *listing) scan(ctx context.Context, first string, limit int) error {
	for l.before > first && !l.done() {
		if err := l.scanOnce(ctx, first, limit); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) scanOnce(ctx context.Context, first string, limit int) error {
	query := storage.Query{Tenant: l.in.Tenant, Scope: l.in.Scope, Prefix: feed.ListPrefix(false), Reverse: true}
	if l.filter.Tool != "" {
		query.Index, query.Prefix = storage.ByRank, query.Prefix+l.filter.Tool+"/"
	}
	first = max(first, l.floor)
	request := contracts.PageRequest{Cursor: l.before, Limit: limit}
	rows, err := feed.Entries.PageOfRows(ctx, l.Gate.Store, query, request)
	if err != nil {
		return err
	}
	for _, row := range rows.Items {
		position := path.Base(row.Key.ID)
		if position < first {
			break
		}
		l.visit(position, row.Value.Call)
		if l.done() {
			return nil
		}
	}
	l.before = max(rows.Next, first)
	return nil
}

func (l *listing) visit(position string, call *contracts.CallSummary) {
	l.before = position
	switch {
	case call == nil || !matches(l.filter, *call):
		l.pass()
	case len(l.page.Items) == l.size:
		l.page.Next = l.lastShown
	default:
		l.page.Items, l.lastShown = append(l.page.Items, *call), position
	}
}

// pass counts a row that showed nothing, and ends the page after too many.
func (l *listing) pass() {
	l.passed++
	if l.passed >= searchDepth && !l.done() {
		l.page.Next = l.before
	}
}

// justAfter is after a position, and before the next.
func justAfter(position string) string { return position + "!" }

func matches(f contracts.CallFilter, call contracts.CallSummary) bool {
	return cmp.Or(f.State, call.State) == call.State && cmp.Or(f.Caller, call.Caller) == call.Caller &&
		(!f.Released || call.OfRelease())
}
