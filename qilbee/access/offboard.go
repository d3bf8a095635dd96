package access

import (
	"context"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/storage"
)

// Offboard admits the operator's administrator to a change in the standing of another tenant.
func (g Gate) Offboard(ctx context.Context, caller contracts.Principal, tenant, action string) (Permit, error) {
	permit, err := g.AsOperator(ctx, caller, action, contracts.CanTenantAdmin)
	if err != nil {
		return permit, err
	}
	if tenant == OperatorTenant || tenant == caller.Tenant {
		return permit, contracts.InvalidRequest.Errorf(
			"the operator's own tenant cannot be suspended, deleted or held to an isolation")
	}
	permit, unknown := g.Administer(ctx, caller, contracts.Namespace{Tenant: tenant}, action)
	if !errors.Is(unknown, contracts.NotFound) {
		return permit, unknown
	}
	// A host's tenant may have no scope yet, and still have keys or secrets.
	acts, err := audit.Page(ctx, g.Store, tenant, contracts.PageRequest{Limit: 1})
	if err != nil || len(acts.Items) > 0 {
		return permit, err
	}
	return permit, unknown
}

// StageStanding stages and audits the standing of the tenant of a permit from Offboard, unless it has that already.
func (g Gate) StageStanding(
	ctx context.Context, tx *storage.Tx, permit Permit, standing contracts.TenantStanding,
) (contracts.Tenant, error) {
	name := permit.In.Tenant
	row, err := g.tenantOrNew(ctx, tx, name)
	switch was := row.Value.Standing; {
	case err != nil || was == standing:
		return row.Value, err
	case was.Gone() && !standing.Gone():
		return row.Value, contracts.IdempotencyConflict.Errorf("tenant %s was deleted, which cannot be undone", name)
	}
	row.Value.Standing, row.Value.Since = standing, tx.Now
	row.Put(tx)
	permit.AuditForBoth(tx, name, map[string]string{})
	return row.Value, nil
}

// StageIsolation stages and audits the isolation that is required of the tenant of a permit from Offboard.
func (g Gate) StageIsolation(
	ctx context.Context, tx *storage.Tx, permit Permit, isolation string,
) (contracts.Tenant, error) {
	name := permit.In.Tenant
	row, err := g.tenantOrNew(ctx, tx, name)
	if err != nil || row.Value.Isolation == isolation {
		return row.Value, err
	}
	row.Value.Isolation = isolation
	row.Put(tx)
	permit.AuditForBoth(tx, name, map[string]string{"isolation": isolation})
	return row.Value, nil
}

// tenantOrNew gives a record to a host's tenant, which has none until the operator changes it.
func (g Gate) tenantOrNew(ctx context.Context, tx *storage.Tx, name string) (storage.Row[contracts.Tenant], error) {
	row, err := tenants.Get(ctx, g.Store, noTenant, name)
	if !row.Exists() {
		row.Value = contracts.Tenant{Name: name, CreatedAt: tx.Now, External: true}
	}
	return row, err
}
