package toolstore

import (
	"cmp"
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// ScopePolicies has one row for each scope that has a policy.
const ScopePolicies storage.Table[contracts.Policy] = "scope_policy"

// Policy returns the policy in force for a tool: its own, else its scope's, else
// the default. If it is not the tool's own, tx, unless nil, guards the scope's (R3).
func (c Catalog) Policy(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool contracts.Tool,
) (contracts.Policy, error) {
	if release.HasOwnPolicy(tool) {
		return tool.Policy, nil
	}
	scope, err := ScopePolicies.Get(ctx, c.Store, in, "")
	if tx != nil {
		scope.Guard(tx)
	}
	return cmp.Or(scope.Value, tool.Policy), err
}

// StagePolicy stages a policy for a tool, which it creates if need be, or with no name, for the scope.
// It reports whether that is a change, which ends the canaries that were accepted under the old policy (R8).
func (c Catalog) StagePolicy(
	ctx context.Context, tx *storage.Tx, permit access.Permit, name string, policy contracts.Policy,
) (changed bool, err error) {
	if err := access.NoteScope(ctx, c.Store, tx, permit.In); err != nil {
		return false, err
	}
	if name == "" {
		return c.stageScopePolicy(ctx, tx, permit, policy)
	}
	tool, err := c.ToolOrNew(ctx, permit.In, name)
	if err != nil || (release.HasOwnPolicy(tool.Value) && tool.Value.Policy.Spec == policy.Spec) {
		return false, err
	}
	err = c.NoteCanaryEnd(ctx, tx, permit, tool.Value, contracts.CanaryPolicyChanged, "the tool's policy changed")
	tool.Value = release.SetPolicy(tool.Value, policy)
	tool.Put(tx)
	return true, err
}

func (c Catalog) stageScopePolicy(
	ctx context.Context, tx *storage.Tx, permit access.Permit, policy contracts.Policy,
) (changed bool, err error) {
	scope, err := ScopePolicies.Get(ctx, c.Store, permit.In, "")
	if err != nil || scope.Value.Spec == policy.Spec {
		return false, err
	}
	policy.Revision, policy.Inherited = scope.Value.Revision+1, true
	scope.Value = policy
	scope.Put(tx)
	return true, c.EndCanaries(
		ctx,
		tx,
		permit,
		contracts.CanaryPolicyChanged,
		func(tool contracts.Tool) (string, error) {
			if release.HasOwnPolicy(tool) {
				return "", nil
			}
			return "the scope's policy changed", nil
		},
	)
}
