package meter

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/filequota"
	"github.com/qilbee-tools/platform/storage"
)

// Month reads a tenant's usage in a month, or with none named, in this one.
func (s Service) Month(
	ctx context.Context, caller contracts.Principal, tenant, month string,
) (_ contracts.MonthlyUsage, err error) {
	const action = "usage.read"
	in := contracts.Namespace{Tenant: tenant}
	if tenant == caller.Tenant {
		permit := access.Permit{In: in, Caller: caller, Action: action}
		err = s.Gate.Require(ctx, permit, contracts.CanRead, contracts.CanAudit, contracts.CanTenantAdmin)
	} else {
		_, err = s.Gate.Administer(ctx, caller, in, action)
	}
	if err != nil {
		return contracts.MonthlyUsage{}, err
	}
	r, err := s.newReader(ctx, caller, month)
	if err != nil {
		return contracts.MonthlyUsage{}, err
	}
	return r.read(ctx, tenant)
}

// Tenants is Month for each tenant that has a scope, whether or not it has a record.
func (s Service) Tenants(
	ctx context.Context, caller contracts.Principal, month string, request contracts.PageRequest,
) (page contracts.Page[contracts.MonthlyUsage], _ error) {
	if _, err := s.Gate.AsOperator(ctx, caller, "usage.list_tenants", contracts.CanTenantAdmin); err != nil {
		return page, err
	}
	last := request.Cursor
	if last != "" && contracts.CheckTenant(last) != nil {
		return page, contracts.InvalidRequest.Errorf("the cursor is not one that this server gave")
	}
	r, err := s.newReader(ctx, caller, month)
	if err != nil {
		return page, err
	}
	for {
		query := storage.Query{Limit: 1}
		if last != "" {
			query.After = last + "/~" // after each of its scopes
		}
		next, err := accounts.Salvage(ctx, r.store, query)
		if len(next) == 0 {
			return page, err
		}
		if len(page.Items) == request.Size() {
			page.Next = last
			return page, nil
		}
		last = namespaceOf(next[0].Key.ID).Tenant
		usage, err := r.read(ctx, last)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, usage)
	}
}

// reader reads one month for a caller who has been admitted.
type reader struct {
	store  storage.Store
	caller contracts.Principal
	month  string
	// current is whether the month is too recent to be closed, and started whether every scope has an account.
	current, started bool
}

func (s Service) newReader(ctx context.Context, caller contracts.Principal, month string) (reader, error) {
	now, err := storage.Now(ctx, s.Gate.Store)
	if err != nil {
		return reader{}, err
	}
	month = cmp.Or(month, monthOf(now))
	if _, err := time.Parse(contracts.MonthLayout, month); err != nil || month > monthOf(now) {
		return reader{}, contracts.InvalidRequest.Errorf(
			"%.20q must be a month that has begun, written like %s", month, monthOf(now),
		)
	}
	last, _ := closable(now)
	start, err := starts.SalvageOne(ctx, s.Gate.Store, everywhere, "")
	return reader{s.Gate.Store, caller, month, month > last, start.Exists()}, err
}

func (r reader) read(ctx context.Context, tenant string) (contracts.MonthlyUsage, error) {
	u := contracts.MonthlyUsage{Tenant: tenant, Month: r.month}
	// First, so that a month which reads as closed has all its totals.
	scopes, err := scanAll(ctx, r.store, accounts, "", tenant+"/")
	if err != nil {
		return u, err
	}
	sums, err := r.totalsOf(ctx, tenant)
	if err != nil {
		return u, err
	}
	complete, closed := r.started, !r.current
	var files *int64
	for _, row := range scopes {
		scope, a := namespaceOf(row.Key.ID).Scope, row.Value
		if !r.caller.Reaches(scope) {
			continue
		}
		c, isClosed := a.closingOf(r.month)
		complete, closed = complete && !a.Backfilling && row.Damage == nil, closed && isClosed
		if c.At.After(u.ClosedAt) {
			u.ClosedAt = c.At
		}
		var bytes *stored
		switch {
		case r.current:
			bytes = &a.Stored
		case c.Through == r.month && monthOf(a.Since) <= r.month:
			bytes, files = &c.Stored, cmp.Or(files, &c.Files)
		}
		for _, hidden := range r.partsOf(tenant) {
			sum := sums[totalID(r.month, hidden, scope)]
			line := contracts.UsageLine{Scope: scope, Hidden: hidden, UsageAmounts: sum.UsageAmounts}
			line.Damaged = sum.Damaged || row.Damage != nil || (!a.Damaged.IsZero() && monthOf(a.Damaged) == r.month)
			if bytes != nil {
				line.StoredBytes = new(bytes.of(hidden))
			}
			addLine(&u, line)
			u.Revision += sum.Revision
			u.Revisions = append(u.Revisions, sum.Revisions...)
		}
	}
	slices.SortStableFunc(u.Revisions, func(a, b contracts.UsageRevision) int { return a.At.Compare(b.At) })
	if r.current {
		files = new(int64)
		*files, err = filequota.Stored(ctx, r.store, tenant)
	}
	if r.caller.Reaches(contracts.AllScopes) {
		u.FileBytes, u.Total.StoredBytes = files, plus(u.Total.StoredBytes, files)
	}
	setStatus(&u, complete, closed)
	return u, err
}

// partsOf says whether each line of a scope is of hidden cases, which only an auditor and the operator get (R6).
func (r reader) partsOf(tenant string) []bool {
	if tenant == r.caller.Tenant && !r.caller.Can(contracts.CanAudit) {
		return []bool{false}
	}
	return []bool{false, true}
}

// totalsOf returns the month's totals by their IDs.
func (r reader) totalsOf(ctx context.Context, tenant string) (map[string]total, error) {
	rows, err := scanAll(ctx, r.store, totals, tenant, r.month+"/")
	sums := map[string]total{}
	for _, row := range rows {
		row.Value.Damaged = row.Value.Damaged || row.Damage != nil
		sums[row.Key.ID] = row.Value
	}
	return sums, err
}

// addLine leaves out a line that has nothing to say.
func addLine(u *contracts.MonthlyUsage, line contracts.UsageLine) {
	u.Total.StoredBytes = plus(u.Total.StoredBytes, line.StoredBytes)
	if line.UsageAmounts == (contracts.UsageAmounts{}) && *cmp.Or(line.StoredBytes, new(int64)) == 0 && !line.Damaged {
		return
	}
	u.Scopes = append(u.Scopes, line)
	u.Total.UsageAmounts, u.Total.Damaged = u.Total.Plus(line.UsageAmounts), u.Total.Damaged || line.Damaged
}

func plus(a, b *int64) *int64 {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(*a + *b)
}

// setStatus also marks the lower bounds (I8).
func setStatus(u *contracts.MonthlyUsage, complete, closed bool) {
	switch {
	case !complete:
		u.Status, u.ClosedAt = contracts.MonthIncomplete, time.Time{}
	case !closed:
		u.Status, u.ClosedAt = contracts.MonthOpen, time.Time{}
	default:
		u.Status = contracts.MonthClosed
	}
	mark := func(line *contracts.UsageLine) {
		line.CPULowerBound = !complete || line.Damaged || line.UnmeasuredCalls > 0
		line.TokensLowerBound = !complete || line.Damaged || line.UnmeasuredAttempts > 0
	}
	mark(&u.Total)
	for i := range u.Scopes {
		mark(&u.Scopes[i])
	}
}
