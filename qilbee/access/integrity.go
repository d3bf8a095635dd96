package access

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check. Nothing need
// have a record of its tenant, which may come from a host's own Authenticator.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(tenants, func(e integrity.Exam, tenant contracts.Tenant) error {
			if err := e.Named(tenant.Name); err != nil || tenant.Name == OperatorTenant {
				return err
			}
			return integrity.Need(e.At(contracts.Namespace{Tenant: tenant.Name}), keys, adminSubject)
		}),
		integrity.Of(keys, func(e integrity.Exam, key contracts.Key) error {
			err := cmp.Or(e.Named(key.ID), e.Within(contracts.Namespace{Tenant: key.Tenant}), checkGrant(key.Grant))
			if err != nil || key.ReplacedBy == "" {
				return err
			}
			return integrity.Need(e, keys, key.ReplacedBy)
		}),
		integrity.Of(tokens, func(e integrity.Exam, owner tokenOwner) error {
			return integrity.Need(e.At(contracts.Namespace{Tenant: owner.Tenant}), keys, owner.Key)
		}),
		integrity.Of(scopes, nil),
	}
}

// NeedScope is a fault unless the record's scope is in its tenant's list, without which an erasure would miss it.
func NeedScope(e integrity.Exam) error {
	return integrity.Need(e.At(contracts.Namespace{Tenant: e.In.Tenant}), scopes, e.In.Scope)
}
