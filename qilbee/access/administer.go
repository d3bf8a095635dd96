package access

import (
	"cmp"
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// Administer admits a tenant's own administrator, or the operator's, to an act on
// one of its scopes, or with none named, on the whole of it.
func (g Gate) Administer(
	ctx context.Context, caller contracts.Principal, in contracts.Namespace, action string,
) (Permit, error) {
	switch {
	case in.Tenant == caller.Tenant && in.Scope == "":
		return g.InTenant(ctx, caller, action, contracts.CanTenantAdmin)
	case in.Tenant == caller.Tenant:
		return g.InScope(ctx, caller, in.Scope, action, contracts.CanTenantAdmin)
	}
	permit, err := g.AsOperator(ctx, caller, action, contracts.CanTenantAdmin)
	if err != nil {
		return permit, err
	}
	named := cmp.Or(in.Scope, contracts.DefaultScope)
	if err := cmp.Or(contracts.CheckTenant(in.Tenant), contracts.CheckName("scope", named)); err != nil {
		return permit, err
	}
	// A tenant from a host's own authenticator has no record, and is known only by its scopes.
	scope, err := ScopeAfter(ctx, g.Store, in.Tenant, "")
	if err == nil && scope == "" {
		_, err = tenants.Find(ctx, g.Store, noTenant, in.Tenant)
	}
	permit.In = in
	return permit, err
}

// Actor names the permit's holder, with their tenant if they act on another.
func (p Permit) Actor() string {
	if p.In.Tenant != p.Caller.Tenant {
		return p.Caller.Tenant + "/" + p.Caller.Subject
	}
	return p.Caller.Subject
}

// AuditForBoth is Audit for a permit from Administer. The operator's act on another tenant goes in both their logs.
func (p Permit) AuditForBoth(tx *storage.Tx, target string, detail map[string]string) {
	if p.In.Tenant != p.Caller.Tenant {
		own := p
		own.In.Tenant, detail["tenant"] = p.Caller.Tenant, p.In.Tenant
		own.Audit(tx, target, detail)
	}
	p.Caller.Subject = p.Actor()
	p.Audit(tx, target, detail)
}
