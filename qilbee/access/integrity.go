package access

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check. Nothing need
// have a record of its tenant, which may come from a host's own Authenticator.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(tenants, func(e integrity.Exam, tenant contracts.Tenant) {
			e.Named(tenant.Name)
			if tenant.Name != OperatorTenant && !tenant.External {
				integrity.Need(e.At(contracts.Namespace{Tenant: tenant.Name}), keys, adminSubject)
			}
		}),
		integrity.Of(keys, func(e integrity.Exam, key contracts.Key) {
			e.Named(key.ID)
			e.Within(contracts.Namespace{Tenant: key.Tenant})
			e.Check(checkGrant(key.Grant))
			if key.ReplacedBy != "" {
				integrity.Need(e, keys, key.ReplacedBy)
			}
		}),
		integrity.Of(tokens, func(e integrity.Exam, owner tokenOwner) {
			integrity.Need(e.At(contracts.Namespace{Tenant: owner.Tenant}), keys, owner.Key)
		}),
		integrity.Of(scopes, nil),
	}
}

// NeedScope wants the record's scope to be in its tenant's list, without which an erasure would miss it.
func NeedScope(e integrity.Exam) {
	integrity.Need(e.At(contracts.Namespace{Tenant: e.In.Tenant}), scopes, e.In.Scope)
}
