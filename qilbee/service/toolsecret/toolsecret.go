// Package toolsecret keeps the secrets that a scope's tools can be granted.
// Their values are with the keeper of secrets, and only their names in the store.
package toolsecret

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor/mask"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/storage"
)

const records storage.Table[contracts.Secret] = "secret"

// Kind is that of the secrets' records, whose IDs are their names.
const Kind = string(records)

// olderValuesKept leaves the cause to the log, since a tenant is not told how the platform is deployed.
const olderValuesKept = "its older values could not be destroyed, and can still be read in the secret store. " +
	"Revoke them where they were issued. To destroy them, have the operator fix the cause that the server's log names " +
	"(with Vault, usually a policy that lacks the destroy path), and then remove the secret again"

// Service is the service. The methods that take a caller authorise it.
type Service struct {
	Gate    access.Gate
	Secrets storage.Secrets
	// Halted, if set, refuses changes while the database may be a copy that shares Secrets with the original.
	Halted func() error
}

// place is a secret's name in the keeper, whose names cannot spell every tenant's.
func place(in contracts.Namespace, name string) string {
	folder := "tools/" + in.Tenant
	if storage.CheckSecretName(folder) != nil {
		folder = "tools-by-digest/" + digest.Bytes([]byte(in.Tenant)).Hex()
	}
	return folder + "/" + in.Scope + "/" + name
}

// Set stores or rotates a secret.
func (k Service) Set(
	ctx context.Context, caller contracts.Principal, scope, name string, request contracts.SecretRequest,
) (contracts.Secret, error) {
	permit, err := k.Gate.InScope(ctx, caller, scope, "secret.set", contracts.CanTenantAdmin)
	if err != nil {
		return contracts.Secret{}, err
	}
	if err := cmp.Or(contracts.CheckSecretName(name), request.Check()); err != nil {
		return contracts.Secret{}, err
	}
	return k.write(ctx, permit, name, request.Value)
}

// Remove blanks a secret and destroys its older values. If it can only blank it, the answer has a warning.
func (k Service) Remove(ctx context.Context, caller contracts.Principal, scope, name string) (contracts.Secret, error) {
	permit, err := k.Gate.InScope(ctx, caller, scope, "secret.remove", contracts.CanTenantAdmin)
	if err != nil {
		return contracts.Secret{}, err
	}
	if err := contracts.CheckSecretName(name); err != nil {
		return contracts.Secret{}, err
	}
	if _, err := records.Find(ctx, k.Gate.Store, permit.In, name); err != nil {
		return contracts.Secret{}, err
	}
	secret, err := k.write(ctx, permit, name, "")
	if err != nil {
		return secret, err
	}
	if err := storage.DestroyOlderVersions(ctx, k.Secrets, place(permit.In, name)); err != nil {
		k.Gate.Log.WarnContext(
			ctx, "destroy a removed secret's older values", "secret", place(permit.In, name), "error", err,
		)
		secret.Warning = olderValuesKept
	}
	return secret, nil
}

// Destroy destroys every value that a secret has had, for a service that has authorised its caller.
func (k Service) Destroy(ctx context.Context, in contracts.Namespace, name string) error {
	value, err := k.Secrets.Get(ctx, place(in, name))
	if value != "" {
		err = k.Secrets.Put(ctx, place(in, name), "")
	}
	if err != nil && !errors.Is(err, storage.ErrNotFound) {
		return err
	}
	return storage.DestroyOlderVersions(ctx, k.Secrets, place(in, name))
}

// write audits first, since the two stores cannot commit together, and no value may change unrecorded.
func (k Service) write(ctx context.Context, permit access.Permit, name, value string) (contracts.Secret, error) {
	if k.Halted != nil {
		if err := k.Halted(); err != nil {
			return contracts.Secret{}, err
		}
	}
	var row storage.Salvaged[contracts.Secret]
	err := storage.Transact(ctx, k.Gate.Store, func(tx *storage.Tx) (err error) {
		row, err = records.SalvageOne(ctx, k.Gate.Store, permit.In, name)
		row.Value = contracts.Secret{Name: name, Removed: value == "", SetBy: permit.Caller.Subject, SetAt: tx.Now}
		row.Put(tx)
		permit.Audit(tx, name, nil)
		return err
	})
	if err != nil {
		return row.Value, err
	}
	if err := k.Secrets.Put(ctx, place(permit.In, name), value); err != nil {
		k.Gate.Log.ErrorContext(ctx, "store a tool's secret", "error", err)
		return row.Value, contracts.OutcomeUnknown.Retryf(
			"the keeper of secrets did not confirm the change; repeat the request",
		)
	}
	return row.Value, nil
}

// List lists a scope's secrets by name.
func (k Service) List(
	ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest,
) (contracts.Page[contracts.Secret], error) {
	_, err := k.Gate.InScope(ctx, caller, scope, "secret.list", contracts.CanTenantAdmin, contracts.CanPolicyAdmin)
	if err != nil {
		return contracts.Page[contracts.Secret]{}, err
	}
	return records.Page(ctx, k.Gate.Store, storage.Query{Tenant: caller.Tenant, Scope: scope}, page)
}

// Screen refuses content that holds any secret of the scope, since one tool's secret can turn up in another's input.
func (k Service) Screen(ctx context.Context, in contracts.Namespace, what string, content json.RawMessage) error {
	rows, err := records.Salvage(
		ctx, k.Gate.Store, storage.Query{Tenant: in.Tenant, Scope: in.Scope, Limit: math.MaxInt32},
	)
	if err != nil {
		return err
	}
	for _, row := range rows {
		name := row.Key.ID
		value, err := k.Values(ctx, in, []string{name})
		if err != nil && !errors.Is(err, contracts.ReferenceMismatch) {
			return err
		}
		if _, found := mask.New(value).Within(content); found {
			return contracts.InvalidRequest.Errorf("%s holds the secret %s, which no model may see", what, name)
		}
	}
	return nil
}

// Values reads secrets afresh for one call, which is how a rotation needs no release.
func (k Service) Values(ctx context.Context, in contracts.Namespace, names []string) (map[string]string, error) {
	var values map[string]string
	for _, name := range names {
		// A value with no record is left from before a restore, and may be that of an earlier tenant of this name.
		record, err := records.SalvageOne(ctx, k.Gate.Store, in, name)
		if err != nil {
			return nil, err
		}
		value, err := k.Secrets.Get(ctx, place(in, name))
		switch {
		case err != nil && !errors.Is(err, storage.ErrNotFound):
			k.Gate.Log.WarnContext(ctx, "read a tool's secret", "error", err)
			return nil, contracts.Unavailable.Retryf("the tool's secrets cannot be read now")
		case value == "" || !record.Exists():
			return nil, contracts.ReferenceMismatch.Errorf(
				"the secret %s is not set; an administrator can run: qilbee secret set %[1]s", name,
			)
		case values == nil:
			values = map[string]string{}
		}
		values[name] = value
	}
	return values, nil
}
