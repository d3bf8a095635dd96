// Package suite keeps the cases that tools are evaluated on: each tool's visible and hidden suites, and the holdouts.
package suite

import (
	"context"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

// Service shows suites and creates holdouts. Each method authorises its caller.
type Service struct {
	Gate  access.Gate
	Quota *quota.Quota
}

// CreateHoldout stores a hidden suite. The same cases give the same suite.
func (s Service) CreateHoldout(
	ctx context.Context, caller contracts.Principal, scope string, request contracts.SuiteRequest,
) (contracts.SuiteInfo, error) {
	var info storage.Row[contracts.SuiteInfo]
	permit, err := s.Gate.InScope(ctx, caller, scope, "suite.create", contracts.CanPolicyAdmin)
	if err != nil {
		return info.Value, err
	}
	cases, err := decision.Holdout(request.Cases)
	if err != nil {
		return info.Value, err
	}
	if err := s.Quota.CheckStorage(ctx, caller.Tenant, 0, 1); err != nil {
		return info.Value, err
	}
	store := s.Gate.Store
	if err := (files.Holds{Store: store, In: permit.In}).HoldCases(ctx, caller.Grant, cases); err != nil {
		return info.Value, err
	}
	err = storage.Transact(ctx, store, func(tx *storage.Tx) error {
		sum, err := Records{store, permit.In}.StageHidden(ctx, tx, cases)
		if err != nil {
			return err
		}
		if info, err = holdouts.Get(ctx, store, permit.In, sum.Hex()); err != nil || info.Exists() {
			return err
		}
		info.Value = contracts.SuiteInfo{Digest: sum, Cases: len(cases), CreatedBy: caller.Subject, CreatedAt: tx.Now}
		info.Put(tx)
		permit.Audit(tx, string(sum), map[string]string{"cases": strconv.Itoa(len(cases))})
		return access.NoteScope(ctx, store, tx, permit.In)
	})
	return info.Value, err
}

// Holdouts lists a scope's holdouts, without their cases.
func (s Service) Holdouts(
	ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest,
) (contracts.Page[contracts.SuiteInfo], error) {
	_, err := s.Gate.InScope(ctx, caller, scope, "suite.list", contracts.CanPolicyAdmin, contracts.CanAudit)
	if err != nil {
		return contracts.Page[contracts.SuiteInfo]{}, err
	}
	return holdouts.Page(ctx, s.Gate.Store, storage.Query{Tenant: caller.Tenant, Scope: scope}, page)
}

// Hidden shows an auditor a holdout, or a tool's hidden cases.
func (s Service) Hidden(ctx context.Context, caller contracts.Principal, scope, sum string) (contracts.Suite, error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "suite.read", contracts.CanAudit)
	if err != nil {
		return contracts.Suite{}, err
	}
	return Records{s.Gate.Store, permit.In}.Hidden(ctx, digest.Digest(sum))
}

// Visible shows the visible cases that a tool holds.
func (s Service) Visible(ctx context.Context, caller contracts.Principal, scope, name string) (contracts.Suite, error) {
	tool, err := registry.Registry{Gate: s.Gate}.Tool(ctx, caller, scope, name)
	if err != nil {
		return contracts.Suite{}, err
	}
	in := contracts.Namespace{Tenant: caller.Tenant, Scope: scope}
	suite, err := Records{s.Gate.Store, in}.Visible(ctx, name, tool.Suite)
	return suite.Remaining(), err
}
