package access

import (
	"cmp"
	"context"
	"errors"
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

	adminSubject  = "admin"
	shortestToken = 32
)

// Operator is the caller that a program holding the database acts as.
func Operator(subject string) contracts.Principal {
	return contracts.Principal{
		Tenant:   OperatorTenant,
		Operator: true,
		Grant: contracts.Grant{
			Subject:      subject,
			Scopes:       []string{contracts.AllScopes},
			Capabilities: contracts.Capabilities(),
		},
	}
}

// TrustOperatorToken makes a token a key of the operator's tenant with every
// capability, and creates that tenant if need be. It asks for no authority,
// since whoever can call it holds the database. A known token is left as it is.
func (d Directory) TrustOperatorToken(ctx context.Context, token string) error {
	if len(token) < shortestToken {
		return contracts.InvalidRequest.Errorf("a token must be random, and at least %d characters long", shortestToken)
	}
	store, hash := d.Gate.Store, digest.Bytes([]byte(token))
	return storage.Transact(ctx, store, func(tx *storage.Tx) error {
		known, err := tokens.Get(ctx, store, noTenant, hash.Hex())
		if err != nil {
			return err
		}
		tenant, err := tenants.Get(ctx, store, noTenant, OperatorTenant)
		if err != nil || known.Exists() {
			return err
		}
		if !tenant.Exists() {
			tenant.Value = contracts.Tenant{Name: OperatorTenant, CreatedAt: tx.Now}
			tenant.Put(tx)
		}
		issueAdmin(tx, hostPermit("key.bootstrap"), OperatorTenant, "admin-"+hash.Short(), token)
		return nil
	})
}

// Bootstrap creates the operator's tenant and its first key. It works once.
func (d Directory) Bootstrap(ctx context.Context) (issued contracts.IssuedKey, err error) {
	err = storage.Transact(ctx, d.Gate.Store, func(tx *storage.Tx) error {
		tenant, err := tenants.Get(ctx, d.Gate.Store, noTenant, OperatorTenant)
		if err != nil || tenant.Exists() {
			return cmp.Or(err, contracts.IdempotencyConflict.Errorf("the first key has already been issued"))
		}
		tenant.Value = contracts.Tenant{Name: OperatorTenant, CreatedAt: tx.Now}
		tenant.Put(tx)
		issued = issueAdmin(tx, hostPermit("key.bootstrap"), OperatorTenant, adminSubject, NewToken())
		return nil
	})
	return issued, err
}

// Recover issues another administrator's key for a tenant that has lost its
// own, or that a restore has left with only its calls. Like Bootstrap, it is for whoever holds the database.
func (d Directory) Recover(ctx context.Context, tenant string) (issued contracts.IssuedKey, err error) {
	err = storage.Transact(ctx, d.Gate.Store, func(tx *storage.Tx) error {
		scope, err := ScopeAfter(ctx, d.Gate.Store, tenant, "")
		if err != nil {
			return err
		}
		_, err = tenants.Find(ctx, d.Gate.Store, noTenant, tenant)
		id := "admin-" + tx.Now.Format("20060102T150405.000000")
		if errors.Is(err, contracts.NotFound) && scope != "" {
			tenants.New(noTenant, tenant, contracts.Tenant{Name: tenant, CreatedAt: tx.Now}).Put(tx)
			var first storage.Row[contracts.Key]
			first, err = keys.Get(ctx, d.Gate.Store, contracts.Namespace{Tenant: tenant}, adminSubject)
			if !first.Exists() { // every tenant has a key of this ID
				id = adminSubject
			}
		}
		issued = issueAdmin(tx, hostPermit("key.recover"), tenant, id, NewToken())
		return err
	})
	return issued, err
}

func hostPermit(action string) Permit { return Permit{Caller: Operator("host"), Action: action} }

// issueAdmin stages a key that can do all that its tenant can.
func issueAdmin(tx *storage.Tx, permit Permit, tenant, id, token string) contracts.IssuedKey {
	grant := Operator(adminSubject).Grant
	if tenant != OperatorTenant {
		grant.Capabilities = slices.DeleteFunc(
			grant.Capabilities, func(c contracts.Capability) bool { return c == contracts.CanExecutorAdmin },
		)
	}
	return issue(tx, permit, tokenOwner{tenant, id, tenant == OperatorTenant}, grant, token)
}

// CreateTenant creates a tenant with its first key, which can do all that a
// tenant can. A repeat returns that key without its token.
func (d Directory) CreateTenant(
	ctx context.Context, caller contracts.Principal, name string,
) (issued contracts.IssuedKey, err error) {
	permit, err := d.Gate.AsOperator(ctx, caller, "tenant.create", contracts.CanTenantAdmin)
	if err != nil {
		return issued, err
	}
	if err := contracts.CheckName("tenant", name); err != nil {
		return issued, err
	}
	if name == OperatorTenant {
		return issued, contracts.IdempotencyConflict.Errorf("%q is the operator's own tenant", name)
	}
	store := d.Gate.Store
	err = storage.Transact(ctx, store, func(tx *storage.Tx) error {
		switch known, err := tenants.Get(ctx, store, noTenant, name); {
		case err != nil:
			return err
		case known.Value.Standing.Gone():
			return contracts.IdempotencyConflict.Errorf("tenant %s was deleted, and its name is never used again", name)
		case known.Value.External:
			return contracts.IdempotencyConflict.Errorf("the host's sign-in already has a tenant %s", name)
		}
		first, err := keys.Get(ctx, store, contracts.Namespace{Tenant: name}, adminSubject)
		issued = contracts.IssuedKey{Key: first.Value}
		if err != nil || first.Exists() {
			return err
		}
		if err := d.checkUnused(ctx, name); err != nil {
			return err
		}
		tenants.New(noTenant, name, contracts.Tenant{Name: name, CreatedAt: tx.Now}).Put(tx)
		permit.Audit(tx, name, nil)
		issued = issueAdmin(tx, permit, name, adminSubject, NewToken())
		return nil
	})
	return issued, err
}

// checkUnused keeps a new tenant from getting the calls of one that a restore lost.
func (d Directory) checkUnused(ctx context.Context, name string) error {
	switch scope, err := ScopeAfter(ctx, d.Gate.Store, name, ""); {
	case err != nil:
		return err
	case scope != "":
		return contracts.IdempotencyConflict.Errorf("there are already records of a tenant %s, as after a restore: "+
			"for their owner, run qilbeed bootstrap --recover %[1]s, and for anyone else choose another name", name)
	case d.Halted != nil:
		return d.Halted()
	}
	return nil
}

// Tenants lists every tenant.
func (d Directory) Tenants(
	ctx context.Context, caller contracts.Principal, page contracts.PageRequest,
) (contracts.Page[contracts.Tenant], error) {
	if _, err := d.Gate.AsOperator(ctx, caller, "tenant.list", contracts.CanTenantAdmin); err != nil {
		return contracts.Page[contracts.Tenant]{}, err
	}
	return tenants.Page(ctx, d.Gate.Store, storage.Query{}, page)
}
