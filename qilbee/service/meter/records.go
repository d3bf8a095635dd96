package meter

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// accounts are under TENANT/SCOPE in no tenant, so that one scan lists them. One is due when it has a month to close.
	accounts storage.Table[account] = "meter_account"
	// totals are in a tenant, under a day or a month, feed.ListPrefix and a scope.
	totals storage.Table[total] = "meter_total"
	// starts has one row, once every scope from before there was a meter has an account.
	starts storage.Table[time.Time] = "meter_start"

	// closingDelay lets the commits that began in a month land before it is closed.
	closingDelay = time.Minute
	maxRevisions = 100
)

var everywhere contracts.Namespace

// account is how far a scope has been counted, and what it stores.
type account struct {
	Since time.Time `json:"since"`
	// Position is the last in the feed that has been counted.
	Position string `json:"position,omitzero"`
	// Survey is how far the records from before Since have been measured.
	Survey survey `json:"survey"`
	// Backfilling is set in a scope that is older than the meter, until that has first caught up.
	Backfilling bool `json:"backfilling,omitzero"`
	// Damaged is when the account was found damaged, and started again.
	Damaged  time.Time `json:"damaged,omitzero"`
	Stored   stored    `json:"stored"`
	Closings []closing `json:"closings,omitzero"`
}

func accountID(in contracts.Namespace) string { return in.Tenant + "/" + in.Scope }

func namespaceOf(accountID string) (in contracts.Namespace) {
	in.Tenant, in.Scope, _ = strings.Cut(accountID, "/")
	return in
}

// closingOf finds what closed a month, if anything has.
func (a account) closingOf(month string) (_ closing, closed bool) {
	at := slices.IndexFunc(a.Closings, func(c closing) bool { return c.Through >= month })
	if at < 0 {
		return closing{}, false
	}
	return a.Closings[at], true
}

// closing closes every month up to one, and has what was stored then. At is zero if there was no account yet.
type closing struct {
	Through string    `json:"through"`
	At      time.Time `json:"at,omitzero"`
	Stored  stored    `json:"stored,omitzero"`
	// Files is the whole tenant's.
	Files int64 `json:"files,omitzero"`
}

// stored counts bytes. A count is below zero while an erasure has been counted, and its call has not.
type stored struct {
	Visible int64 `json:"visible"`
	Hidden  int64 `json:"hidden"`
}

func (s *stored) add(hidden bool, bytes int64) {
	if hidden {
		s.Hidden += bytes
	} else {
		s.Visible += bytes
	}
}

func (s stored) of(hidden bool) int64 {
	if hidden {
		return max(s.Hidden, 0)
	}
	return max(s.Visible, 0)
}

// total is a scope's usage in one day or month.
type total struct {
	contracts.UsageAmounts
	Revision  int                       `json:"revision,omitzero"`
	Revisions []contracts.UsageRevision `json:"revisions,omitzero"`
	// Damaged is whether it was found damaged, and started again.
	Damaged bool `json:"damaged,omitzero"`
}

func totalID(period string, hidden bool, scope string) string {
	return period + "/" + feed.ListPrefix(hidden) + scope
}

func (t *total) revise(r contracts.UsageRevision) {
	t.Revision++
	t.Revisions = append(t.Revisions, r)
	if len(t.Revisions) > maxRevisions {
		t.Revisions[1].Adds = t.Revisions[1].Adds.Plus(t.Revisions[0].Adds)
		t.Revisions = t.Revisions[1:]
	}
}

func dayOf(at time.Time) string   { return at.UTC().Format(time.DateOnly) }
func monthOf(at time.Time) string { return at.UTC().Format(contracts.MonthLayout) }

// closable is the last month that may be closed at a time, and since when.
func closable(now time.Time) (month string, since time.Time) {
	year, current, _ := now.Add(-closingDelay).UTC().Date()
	end := time.Date(year, current, 1, 0, 0, 0, 0, time.UTC)
	return monthOf(end.AddDate(0, -1, 0)), end.Add(closingDelay)
}

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(accounts, func(e integrity.Exam, _ account) { e.Scheduled(true) }),
		integrity.Of(totals, func(e integrity.Exam, t total) {
			integrity.Need(e.At(everywhere), accounts, e.In.Tenant+"/"+path.Base(e.ID))
			outcomes := t.Succeeded + t.Failed + t.Cancelled + t.NotStarted + t.Abandoned
			e.Want(outcomes <= t.Calls, "it has more outcomes than calls")
		}),
		integrity.Of(starts, func(e integrity.Exam, _ time.Time) { e.Named("") }),
		integrity.Of(notes, nil),
		integrity.Of(measures, nil),
	}
}
