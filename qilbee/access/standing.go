package access

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// StandingLease is how long a server trusts that a tenant is active, from before it read so.
// A suspension holds on every server once that long has passed since its commit.
const StandingLease = time.Second

// activeLease records that a tenant was active at some time after readAt.
type activeLease struct {
	readAt   time.Time
	renewing atomic.Bool
}

// holds reports whether a request may do without a read. Late in the lease it sends one
// request to renew it, so that a busy tenant's requests do not all read at once.
func (l *activeLease) holds() bool {
	age := time.Since(l.readAt)
	return age < StandingLease*3/4 || (age < StandingLease && l.renewing.Swap(true))
}

// Standing returns a tenant's standing. Only an active one is remembered, so a resumption holds at once.
func (g Gate) Standing(ctx context.Context, tenant string) (contracts.TenantStanding, error) {
	if tenant == OperatorTenant || tenant == "" {
		return contracts.TenantActive, nil
	}
	if lease, ok := g.active.Get(tenant); ok && lease.holds() {
		return contracts.TenantActive, nil
	}
	lease := &activeLease{readAt: time.Now()}
	row, err := tenants.Get(ctx, g.Store, noTenant, tenant)
	if err == nil && row.Value.Standing == contracts.TenantActive {
		g.active.Put(tenant, lease, 256)
	}
	return row.Value.Standing, err
}

// CheckStanding refuses a caller whose tenant is suspended or deleted, as contracts.Forbidden.
// Ask it on every request, however the caller was authenticated.
func (g Gate) CheckStanding(ctx context.Context, caller contracts.Principal) error {
	standing, err := g.Standing(ctx, caller.Tenant)
	if err != nil || standing == contracts.TenantActive {
		return err
	}
	permit := Permit{contracts.Namespace{Tenant: caller.Tenant}, caller, "authenticate"}
	if standing.Gone() {
		return g.Refuse(ctx, permit, "the operator has deleted the tenant %s", caller.Tenant)
	}
	return g.Refuse(ctx, permit, "the operator has suspended the tenant %s", caller.Tenant)
}
