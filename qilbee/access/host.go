package access

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

// Holder returns the authority that a key carries now, following its rotations.
// It is for a host that names a key in its configuration, and so needs no token.
func (d Directory) Holder(ctx context.Context, tenant, id string) (contracts.Principal, error) {
	now, err := storage.Now(ctx, d.Gate.Store)
	for err == nil {
		var row storage.Row[contracts.Key]
		row, err = keys.Find(ctx, d.Gate.Store, contracts.Namespace{Tenant: tenant}, id)
		switch key := row.Value; {
		case err != nil:
		case key.ReplacedBy != "":
			id = key.ReplacedBy
		case whyInvalid(key, now) != "":
			err = contracts.Unauthenticated.Errorf("%s", whyInvalid(key, now))
		default:
			return contracts.Principal{Tenant: tenant, Key: key.ID, Grant: key.Grant}, nil
		}
	}
	return contracts.Principal{}, err
}

// CheckTenant refuses a name that no tenant has. The operator's is made at bootstrap, and always passes.
func (d Directory) CheckTenant(ctx context.Context, name string) (err error) {
	if name != OperatorTenant {
		_, err = tenants.Find(ctx, d.Gate.Store, noTenant, name)
	}
	return err
}

// Provision creates a key for a host, unless there has ever been one of that ID, so it
// never revives a revoked one. Nobody learns its token; rotating the key gives one.
func (d Directory) Provision(ctx context.Context, tenant, id string, grant contracts.Grant) error {
	return storage.Transact(ctx, d.Gate.Store, func(tx *storage.Tx) error {
		existing, err := keys.Get(ctx, d.Gate.Store, contracts.Namespace{Tenant: tenant}, id)
		if err != nil {
			return err
		}
		if err := checkGrant(grant); err != nil || existing.Exists() {
			return err
		}
		issue(tx, hostPermit("key.provision"), tokenOwner{tenant, id, tenant == OperatorTenant}, grant, NewToken())
		return nil
	})
}
