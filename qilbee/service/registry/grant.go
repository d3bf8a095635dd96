package registry

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/permission"
	"github.com/qilbee-tools/platform/storage"
)

const actionGrant = "tool.grant"

// Grant adds to a tool's permissions, or withdraws some. The tool need not exist
// yet. An artifact that needs a withdrawn host, secret or child can no longer be called.
func (r Registry) Grant(
	ctx context.Context, caller contracts.Principal, scope, name string, request contracts.GrantRequest,
) (contracts.Tool, error) {
	var tool storage.Row[contracts.Tool]
	permit, err := r.Gate.InScope(ctx, caller, scope, actionGrant, contracts.CanPolicyAdmin)
	if err != nil {
		return tool.Value, err
	}
	named, err := r.permissionsOf(ctx, permit, request)
	if err != nil {
		return tool.Value, err
	}
	err = storage.Transact(ctx, r.Gate.Store, func(tx *storage.Tx) (err error) {
		if tool, err = r.Catalog().ToolOrNew(ctx, permit.In, name); err != nil {
			return err
		}
		next := permission.Withdraw(tool.Value.Granted, named)
		if !request.Withdraw {
			if next, err = permission.Grant(tool.Value.Granted, named, named.Hosts); err != nil {
				return err
			}
		}
		changed, err := stageGrant(tx, permit, &tool.Value, next)
		if err != nil || !changed {
			return err
		}
		tool.Put(tx)
		return access.NoteScope(ctx, r.Gate.Store, tx, permit.In)
	})
	if err == nil {
		tool.Value.Policy, err = r.Catalog().Policy(ctx, nil, permit.In, tool.Value)
	}
	return tool.Value, err
}

// permissionsOf checks a request, and spells out what it names.
func (r Registry) permissionsOf(
	ctx context.Context, permit access.Permit, request contracts.GrantRequest,
) (contracts.Permissions, error) {
	named, err := permission.Named(request)
	if err == nil && !request.Withdraw {
		err = r.mayGrant(ctx, permit, named)
	}
	if err != nil || request.Profile == "" {
		return named, err
	}
	profile, usual, err := r.Profiles.Choose(ctx, permit.In.Tenant, request.Profile, language.Default())
	return permission.Add(named, permission.OfProfile(profile.Spec, usual)), err
}

// mayGrant authorises a grant of what no profile of the tenant's stands for. A
// host is reached from the operator's machines, so it is the operator's to open.
func (r Registry) mayGrant(ctx context.Context, permit access.Permit, permissions contracts.Permissions) error {
	permit.Action = actionGrant
	err := r.Gate.Require(ctx, permit, contracts.CanPolicyAdmin)
	if err == nil && len(permissions.Hosts) > 0 {
		_, err = r.Gate.AsOperator(ctx, permit.Caller, "tool.grant_hosts", contracts.CanExecutorAdmin)
		err = contracts.Wrap(err, "a new host takes a profile that the operator has made for this tenant")
	}
	return err
}

// stageGrant gives a tool the permissions that it is to have, and audits the difference. The caller stores the tool.
func stageGrant(tx *storage.Tx, permit access.Permit, tool *contracts.Tool, next contracts.Permissions) (bool, error) {
	permit.Action = actionGrant
	difference := permission.Detail(permission.Lacking(next, tool.Granted))
	if len(difference) == 0 {
		permit.Action, difference = "tool.withdraw", permission.Detail(permission.Lacking(tool.Granted, next))
	}
	if len(difference) == 0 {
		return false, nil
	}
	tool.Granted = next
	permit.Audit(tx, tool.Name, difference)
	return true, permission.CheckCounts(next)
}
