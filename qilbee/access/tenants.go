package access

import (
	"cmp"
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
)

// OperatorTenant is the first tenant. Only its keys can administer tenants,
// profiles and executors.
const OperatorTenant = "operator"

const (
	tenants storage.Table[contracts.Tenant] = "tenant"

	adminSubject = "admin"
)

// Operator is the caller that a program holding the database acts as.
func Operator(subject string) contracts.Principal {
	return contracts.Principal{
		Tenant: OperatorTenant, Operator: true,
		Grant: contracts.Grant{Subject: subject, Scopes: []string{contracts.AllScopes}, Capabilities: contracts.Capabilities()},
	}
}

// TrustOperatorToken makes a token a key of the operator's tenant with every
// capability, and creates that tenant if need be. It asks for no authority,
// since whoever can call it holds the database. A known token is left as it is.
func (d Directory) TrustOperatorToken(ctx context.Context, token string) error {
	store, hash := d.Gate.Store, digest.Bytes([]byte(token))
	return storage.Transact(ctx, store, func(tx *storage.Tx) error {
		known, errToken := tokens.Get(ctx, store, everywhere, hash.Hex())
		tenant, errTenant := tenants.Get(ctx, store, everywhere, OperatorTenant)
		if err := cmp.Or(errToken, errTenant); err != nil || known.Exists() {
			return err
		}
		if !tenant.Exists() {
			tenant.Value = contracts.Tenant{Name: OperatorTenant, CreatedAt: tx.Now}
			tenant.Put(tx)
		}
		admin := Operator(adminSubject)
		issue(tx, Permit{Caller: admin, Action: "key.bootstrap"}, tokenOwner{OperatorTenant, "admin-" + hash.Short(), true}, admin.Grant, token)
		return nil
	})
}

// CreateTenant creates a tenant with its first key, which can do all that a
// tenant can. A repeat returns that key without its token.
func (d Directory) CreateTenant(ctx context.Context, caller contracts.Principal, name string) (contracts.IssuedKey, error) {
	var issued contracts.IssuedKey
	permit, err := d.Gate.AsOperator(ctx, caller, "tenant.create", contracts.CanTenantAdmin)
	if err := cmp.Or(err, contracts.CheckName("tenant", name)); err != nil {
		return issued, err
	}
	if name == OperatorTenant {
		return issued, contracts.IdempotencyConflict.Errorf("%q is the operator's own tenant", name)
	}
	store := d.Gate.Store
	err = storage.Transact(ctx, store, func(tx *storage.Tx) error {
		first, err := keys.Get(ctx, store, contracts.Namespace{Tenant: name}, adminSubject)
		if issued = (contracts.IssuedKey{Key: first.Value}); err != nil || first.Exists() {
			return err
		}
		tenants.New(everywhere, name, contracts.Tenant{Name: name, CreatedAt: tx.Now}).Put(tx)
		permit.Audit(tx, name, nil)
		grant := Operator(adminSubject).Grant
		grant.Capabilities = slices.DeleteFunc(grant.Capabilities, func(c contracts.Capability) bool { return c == contracts.CanExecutorAdmin })
		issued = issue(tx, permit, tokenOwner{Tenant: name, Key: adminSubject}, grant, NewToken())
		return nil
	})
	return issued, err
}

// Tenants lists every tenant.
func (d Directory) Tenants(ctx context.Context, caller contracts.Principal, page contracts.PageRequest) (contracts.Page[contracts.Tenant], error) {
	if _, err := d.Gate.AsOperator(ctx, caller, "tenant.list", contracts.CanTenantAdmin); err != nil {
		return contracts.Page[contracts.Tenant]{}, err
	}
	return tenants.Page(ctx, d.Gate.Store, storage.Query{}, page)
}
