// Package limits keeps the quotas that are set at run time, and each server's view of their use.
package limits

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// quotas are by tenant, in no namespace, so that one scan finds all that have any.
	quotas storage.Table[[]contracts.Quota] = "quota"
	// changes has one row, which every change of quotas writes. Servers poll its version.
	changes storage.Table[time.Time] = "quota_change"
)

var everywhere contracts.Namespace

// Service is safe for concurrent use. The methods that take a caller authorise it.
type Service struct {
	gate  access.Gate
	views *views
}

// New returns the service, and has tenants apply its quotas. They admit no new work until it Runs.
func New(gate access.Gate, tenants *quota.Quota) *Service {
	return &Service{gate, &views{store: gate.Store, log: gate.Log, tenants: tenants, ready: tenants.AwaitUpdates()}}
}

// Run keeps this server's view up to date until ctx ends. Every server must run it.
func (s *Service) Run(ctx context.Context) { s.views.run(ctx) }

// Get reads a tenant's quotas, and how much of each is used.
func (s *Service) Get(ctx context.Context, caller contracts.Principal, tenant string) (contracts.TenantLimits, error) {
	_, unseen, err := s.authorise(ctx, caller, tenant, "limits.read")
	if err != nil {
		return contracts.TenantLimits{}, err
	}
	row, err := quotas.Get(ctx, s.gate.Store, everywhere, tenant)
	if err != nil {
		return contracts.TenantLimits{}, err
	}
	return s.show(ctx, tenant, row.Value, unseen)
}

// Set changes the operator's quotas on a tenant or, for the tenant's own administrator, its own.
func (s *Service) Set(
	ctx context.Context, caller contracts.Principal, tenant string, request contracts.LimitsRequest,
) (contracts.TenantLimits, error) {
	permit, unseen, err := s.authorise(ctx, caller, tenant, "limits.set")
	if err != nil {
		return contracts.TenantLimits{}, err
	}
	var set []contracts.Quota
	err = storage.Transact(ctx, s.gate.Store, func(tx *storage.Tx) (err error) {
		set, err = s.stage(ctx, tx, permit, request)
		return err
	})
	if refusal, ok := errors.AsType[*contracts.Error](err); ok && refusal.Code == contracts.Forbidden {
		err = s.gate.Refuse(ctx, permit, "%s", refusal.Message)
	}
	if err != nil {
		return contracts.TenantLimits{}, err
	}
	s.views.refresh(ctx)
	return s.show(ctx, tenant, set, unseen)
}

// authorise lets the operator name a tenant of which nothing is stored,
// so that one which a host signs in can have a quota from its first call.
func (s *Service) authorise(
	ctx context.Context, caller contracts.Principal, tenant, action string,
) (_ access.Permit, unseen bool, _ error) {
	permit, err := s.gate.Administer(ctx, caller, contracts.Namespace{Tenant: tenant}, action)
	if errors.Is(err, contracts.NotFound) && permit.In.Tenant == tenant {
		return permit, true, nil
	}
	return permit, false, err
}

func (s *Service) stage(
	ctx context.Context, tx *storage.Tx, permit access.Permit, request contracts.LimitsRequest,
) ([]contracts.Quota, error) {
	row, err := quotas.SalvageOne(ctx, s.gate.Store, everywhere, permit.In.Tenant)
	if err != nil {
		return nil, err
	}
	by := quota.Setter{Name: permit.Actor(), Operator: permit.Caller.Operator, At: tx.Now}
	if row.Damage != nil && !by.Operator { // replacing it would drop the operator's quotas
		return nil, contracts.Forbidden.Errorf("the stored quotas are damaged, and only the operator can replace them")
	}
	next, err := quota.Change(row.Value, request, by)
	if err != nil || (slices.Equal(next, row.Value) && row.Damage == nil) {
		return next, err
	}
	row.Value = next
	row.Put(tx)
	permit.AuditForBoth(tx, "", auditDetail(next, by.Operator))
	change, err := changes.SalvageOne(ctx, s.gate.Store, everywhere, "")
	change.Value = tx.Now
	change.Put(tx)
	return next, err
}

// auditDetail has all the quotas that the setter now has on the tenant.
func auditDetail(set []contracts.Quota, byOperator bool) map[string]string {
	detail := map[string]string{"by_operator": strconv.FormatBool(byOperator)}
	for _, resource := range contracts.Resources() {
		detail[string(resource)] = "none"
	}
	for _, q := range set {
		if q.ByOperator == byOperator {
			detail[string(q.Resource)] = quota.Describe(q)
		}
	}
	return detail
}

func (s *Service) show(
	ctx context.Context, tenant string, set []contracts.Quota, unseen bool,
) (contracts.TenantLimits, error) {
	now, err := storage.Now(ctx, s.gate.Store)
	if err != nil {
		return contracts.TenantLimits{}, err
	}
	uses, err := readUse(ctx, s.gate.Store, tenant, set, now)
	return contracts.TenantLimits{Tenant: tenant, Quotas: uses, Unseen: unseen}, err
}

// readUse adds their use to some quotas. With an error it still returns them all, and what it could not read is 0.
func readUse(
	ctx context.Context, store storage.Store, tenant string, set []contracts.Quota, now time.Time,
) (uses []contracts.QuotaUse, err error) {
	read := map[contracts.Period]meter.Used{}
	per := contracts.PerDay
	for _, q := range set {
		if q.Per != "" { // any period's reading has the storage
			per = q.Per
		}
		if _, done := read[per]; !done && err == nil {
			read[per], err = meter.UsedIn(ctx, store, tenant, per, now)
		}
		used := map[contracts.Resource]int64{
			contracts.ResourceCalls:   read[per].Calls,
			contracts.ResourceCPU:     read[per].CPUMS,
			contracts.ResourceStorage: read[per].StoredBytes,
		}
		uses = append(uses, contracts.QuotaUse{Quota: q, Used: used[q.Resource], ResetsAt: q.Per.End(now)})
	}
	return uses, err
}
