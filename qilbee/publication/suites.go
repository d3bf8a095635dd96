package publication

import (
	"cmp"
	"context"
	"crypto/rand"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// Visible suites are kept apart from hidden ones, so that no digest leads from one to the other.
	suites       storage.Table[contracts.Suite]     = "suite"
	hiddenSuites storage.Table[contracts.Suite]     = "hidden_suite"
	holdouts     storage.Table[contracts.SuiteInfo] = "holdout"
	// attached holds, for an artifact, the cases that it was developed to pass.
	attached storage.Table[[]contracts.Case] = "attached_cases"
	// salts has one row for each scope.
	salts storage.Table[string] = "suite_salt"
)

// CreateHoldout stores a hidden suite. The same cases give the same suite.
func (s *Service) CreateHoldout(ctx context.Context, caller contracts.Principal, scope string, request contracts.SuiteRequest) (contracts.SuiteInfo, error) {
	var info storage.Row[contracts.SuiteInfo]
	permit, err := s.gate.InScope(ctx, caller, scope, "suite.create", contracts.CanPolicyAdmin)
	if err != nil {
		return info.Value, err
	}
	cases, err := decision.Holdout(request.Cases)
	if err != nil {
		return info.Value, err
	}
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		sum, err := s.stageHidden(ctx, tx, permit.In, cases)
		if err == nil {
			info, err = holdouts.Get(ctx, s.store, permit.In, sum.Hex())
		}
		if err == nil && !info.Exists() {
			info.Value = contracts.SuiteInfo{Digest: sum, Cases: len(cases), CreatedBy: caller.Subject, CreatedAt: tx.Now}
			info.Put(tx)
			permit.Audit(tx, string(sum), map[string]string{"cases": strconv.Itoa(len(cases))})
		}
		return err
	})
	return info.Value, err
}

func (s *Service) stageHidden(ctx context.Context, tx *storage.Tx, in contracts.Namespace, cases []contracts.Case) (digest.Digest, error) {
	salt, errSalt := salts.Get(ctx, s.store, in, "")
	if !salt.Exists() {
		salt.Value = rand.Text()
		salt.Put(tx)
	}
	suite := contracts.Suite{Salt: salt.Value, Cases: cases}
	sum, err := digest.Of(suite)
	return sum, cmp.Or(errSalt, err, hiddenSuites.Keep(ctx, s.store, tx, in, sum.Hex(), suite))
}

// Holdouts lists a scope's holdouts, without their cases.
func (s *Service) Holdouts(ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest) (contracts.Page[contracts.SuiteInfo], error) {
	if _, err := s.gate.InScope(ctx, caller, scope, "suite.list", contracts.CanPolicyAdmin, contracts.CanAudit); err != nil {
		return contracts.Page[contracts.SuiteInfo]{}, err
	}
	return holdouts.Page(ctx, s.store, storage.Query{Tenant: caller.Tenant, Scope: scope}, page)
}

// HiddenSuite shows an auditor a holdout, or a tool's hidden cases.
func (s *Service) HiddenSuite(ctx context.Context, caller contracts.Principal, scope string, sum digest.Digest) (contracts.Suite, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "suite.read", contracts.CanAudit)
	if err != nil {
		return contracts.Suite{}, err
	}
	return s.hiddenSuite(ctx, permit.In, sum)
}

// VisibleSuite shows the visible cases that a tool holds.
func (s *Service) VisibleSuite(ctx context.Context, caller contracts.Principal, scope, name string) (contracts.Suite, error) {
	tool, err := s.registry.Tool(ctx, caller, scope, name)
	if err != nil {
		return contracts.Suite{}, err
	}
	return s.suite(ctx, contracts.Namespace{Tenant: caller.Tenant, Scope: scope}, name, tool.Suite)
}

// Held returns the visible cases that a tool holds, for a service that has authorised its caller.
func (s *Service) Held(ctx context.Context, in contracts.Namespace, tool contracts.Tool) ([]contracts.Case, error) {
	suite, err := s.suite(ctx, in, tool.Name, tool.Suite)
	return suite.Cases, err
}

// Attach stages cases that every evaluation of an artifact is to include, so
// that however a repair comes to be released, its regression case goes with it.
func (s *Service) Attach(ctx context.Context, tx *storage.Tx, in contracts.Namespace, artifact digest.Digest, cases []contracts.Case) error {
	row, err := attached.Get(ctx, s.store, in, artifact.Hex())
	// Two requests can end in one artifact. Where their cases clash, the later stands.
	if row.Value, _ = decision.Extend(row.Value, cases, false, func(contracts.Case) error { return nil }); row.Value == nil {
		row.Value = cases
	}
	row.Put(tx)
	return err
}

func (s *Service) suite(ctx context.Context, in contracts.Namespace, tool string, sum digest.Digest) (contracts.Suite, error) {
	if sum == "" {
		return contracts.Suite{}, nil
	}
	return suites.Load(ctx, s.store, in, suiteID(tool, sum), sum)
}

func suiteID(tool string, sum digest.Digest) string { return tool + "/" + sum.Hex() }

func (s *Service) hiddenSuite(ctx context.Context, in contracts.Namespace, sum digest.Digest) (contracts.Suite, error) {
	if sum == "" {
		return contracts.Suite{}, nil
	}
	if !sum.Valid() {
		return contracts.Suite{}, contracts.InvalidRequest.Errorf("%.80q is not a suite's whole digest", sum)
	}
	row, err := hiddenSuites.Find(ctx, s.store, in, sum.Hex())
	return row.Value, cmp.Or(err, storage.Verify(row.Key, row.Value, sum))
}

// materials loads the policy and the suites to which an evaluation is bound.
func (s *Service) materials(ctx context.Context, e contracts.Evaluation) (contracts.Export, error) {
	policy, errPolicy := s.spec(ctx, e.Namespace, e.Policy)
	visible, errVisible := s.suite(ctx, e.Namespace, e.Tool, e.Suite)
	hidden, errHidden := s.hiddenSuite(ctx, e.Namespace, e.HiddenSuite)
	holdout, errHoldout := s.hiddenSuite(ctx, e.Namespace, policy.Holdout)
	return contracts.Export{Evaluation: e, Policy: policy, Suite: visible, HiddenSuite: hidden, Holdout: holdout}, cmp.Or(errPolicy, errVisible, errHidden, errHoldout)
}
