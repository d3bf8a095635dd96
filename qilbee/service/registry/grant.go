package registry

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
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
		stage, named := stageWithdrawal, named
		if !request.Withdraw {
			stage = stageGrant
			if named, err = permission.Bind(tool.Value.Granted, named, named.Hosts); err != nil {
				return err
			}
		}
		changed, err := stage(tx, permit, &tool.Value, named)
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
	profile, usual, err := r.Profiles.Choose(ctx, permit.In.Tenant, request.Profile)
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

// stageGrant changes the tool, which the caller must then store, and audits what is new.
func stageGrant(
	tx *storage.Tx, permit access.Permit, tool *contracts.Tool, permissions contracts.Permissions,
) (changed bool, err error) {
	added := permission.Detail(permission.Lacking(permissions, tool.Granted))
	if len(added) == 0 {
		return false, nil
	}
	tool.Granted, permit.Action = permission.Add(tool.Granted, permissions), actionGrant
	permit.Audit(tx, tool.Name, added)
	return true, permission.CheckCounts(tool.Granted)
}

func stageWithdrawal(
	tx *storage.Tx, permit access.Permit, tool *contracts.Tool, permissions contracts.Permissions,
) (changed bool, err error) {
	left := permission.Withdraw(tool.Granted, permissions)
	taken := permission.Detail(permission.Lacking(tool.Granted, left))
	if len(taken) == 0 {
		return false, nil
	}
	tool.Granted, permit.Action = left, "tool.withdraw"
	permit.Audit(tx, tool.Name, taken)
	return true, nil
}
