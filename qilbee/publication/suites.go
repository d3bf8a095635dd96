package publication

import (
	"cmp"
	"context"
	"crypto/rand"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// Visible suites are kept apart from hidden ones, so that no digest leads from one to the other.
	suites       storage.Table[contracts.Suite]     = "suite"
	hiddenSuites storage.Table[contracts.Suite]     = "hidden_suite"
	holdouts     storage.Table[contracts.SuiteInfo] = "holdout"
	// attached holds, under a tool and an artifact of it, the cases that it was developed to pass.
	attached storage.Table[[]contracts.Case] = "attached_cases"
	// salts has one row for each scope.
	salts storage.Table[string] = "suite_salt"
)

// CreateHoldout stores a hidden suite. The same cases give the same suite.
func (s *Service) CreateHoldout(
	ctx context.Context, caller contracts.Principal, scope string, request contracts.SuiteRequest,
) (contracts.SuiteInfo, error) {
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
			info.Value = contracts.SuiteInfo{
				Digest:    sum,
				Cases:     len(cases),
				CreatedBy: caller.Subject,
				CreatedAt: tx.Now,
			}
			info.Put(tx)
			permit.Audit(tx, string(sum), map[string]string{"cases": strconv.Itoa(len(cases))})
			err = access.NoteScope(ctx, s.store, tx, permit.In)
		}
		return err
	})
	return info.Value, err
}

func (s *Service) stageHidden(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, cases []contracts.Case,
) (digest.Digest, error) {
	salt, errSalt := salts.Get(ctx, s.store, in, "")
	if !salt.Exists() {
		salt.Value = rand.Text()
		salt.Put(tx)
	}
	sum, err := s.stageSuite(ctx, tx, hiddenSuites, in, "", contracts.Suite{Salt: salt.Value, Cases: cases})
	return sum, cmp.Or(errSalt, err)
}

func (s *Service) stageVisible(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool string, cases []contracts.Case,
) (digest.Digest, error) {
	return s.stageSuite(ctx, tx, suites, in, suiteID(tool, ""), contracts.Suite{Cases: cases})
}

// stageSuite keeps a suite under a prefix and its digest. Cases that are given again
// after an erasure make another suite, since the one that they made before is no longer whole.
func (s *Service) stageSuite(
	ctx context.Context, tx *storage.Tx, table storage.Table[contracts.Suite], in contracts.Namespace, prefix string,
	suite contracts.Suite,
) (digest.Digest, error) {
	for salt := suite.Salt; ; {
		sum, errSum := digest.Of(suite)
		row, err := table.Get(ctx, s.store, in, prefix+sum.Hex())
		if err := cmp.Or(errSum, err); err != nil {
			return "", err
		}
		if !row.Exists() {
			row.Value = suite
			row.Put(tx)
		}
		if !row.Value.HasErased() {
			return sum, nil
		}
		suite.Salt = salt + sum.Hex()
	}
}

// Holdouts lists a scope's holdouts, without their cases.
func (s *Service) Holdouts(
	ctx context.Context, caller contracts.Principal, scope string, page contracts.PageRequest,
) (contracts.Page[contracts.SuiteInfo], error) {
	if _, err := s.gate.InScope(
		ctx, caller, scope, "suite.list", contracts.CanPolicyAdmin, contracts.CanAudit,
	); err != nil {
		return contracts.Page[contracts.SuiteInfo]{}, err
	}
	return holdouts.Page(ctx, s.store, storage.Query{Tenant: caller.Tenant, Scope: scope}, page)
}

// HiddenSuite shows an auditor a holdout, or a tool's hidden cases.
func (s *Service) HiddenSuite(
	ctx context.Context, caller contracts.Principal, scope string, sum digest.Digest,
) (contracts.Suite, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "suite.read", contracts.CanAudit)
	if err != nil {
		return contracts.Suite{}, err
	}
	return s.hiddenSuite(ctx, permit.In, sum)
}

// VisibleSuite shows the visible cases that a tool holds.
func (s *Service) VisibleSuite(
	ctx context.Context, caller contracts.Principal, scope, name string,
) (contracts.Suite, error) {
	tool, err := s.registry.Tool(ctx, caller, scope, name)
	if err != nil {
		return contracts.Suite{}, err
	}
	suite, err := s.suite(ctx, contracts.Namespace{Tenant: caller.Tenant, Scope: scope}, name, tool.Suite)
	return suite.Remaining(), err
}

// Held returns the visible cases that a tool holds, for a service that has authorised its caller to copy them in tx.
func (s *Service) Held(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool contracts.Tool,
) ([]contracts.Case, error) {
	return s.toCopy(ctx, tx, suites, in, suiteID(tool.Name, ""), tool.Suite)
}

func (s *Service) heldHidden(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool contracts.Tool,
) ([]contracts.Case, error) {
	return s.toCopy(ctx, tx, hiddenSuites, in, "", tool.HiddenSuite)
}

// toCopy returns the cases that remain in a suite, and makes tx fail if any more are erased first.
func (s *Service) toCopy(
	ctx context.Context, tx *storage.Tx, table storage.Table[contracts.Suite], in contracts.Namespace, prefix string,
	sum digest.Digest,
) ([]contracts.Case, error) {
	if sum == "" {
		return nil, nil
	}
	row, err := table.Get(ctx, s.store, in, prefix+sum.Hex())
	if err != nil {
		return nil, err
	}
	row.Guard(tx)
	return row.Value.Remaining().Cases, storage.VerifyRemains(ctx, s.store, row.Key, row.Value, sum)
}

// Attach stages cases that every evaluation of an artifact is to include, so
// that however a repair comes to be released, its regression case goes with it.
func (s *Service) Attach(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, tool string, artifact digest.Digest,
	cases []contracts.Case,
) error {
	row, err := attached.Get(ctx, s.store, in, suiteID(tool, artifact))
	// Two requests can end in one artifact. Where their cases clash, the later stands.
	if row.Value, _ = decision.Extend(
		row.Value, cases, false, func(contracts.Case) error { return nil },
	); row.Value == nil {
		row.Value = cases
	}
	row.Put(tx)
	return err
}

func (s *Service) suite(
	ctx context.Context, in contracts.Namespace, tool string, sum digest.Digest,
) (contracts.Suite, error) {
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
	if err != nil {
		return contracts.Suite{}, err
	}
	return row.Value, storage.VerifyRemains(ctx, s.store, row.Key, row.Value, sum)
}

// holdout loads a policy's holdout for a new evaluation, which would spend an attempt in vain on part of one.
func (s *Service) holdout(
	ctx context.Context, in contracts.Namespace, tool string, sum digest.Digest,
) (contracts.Suite, error) {
	suite, err := s.hiddenSuite(ctx, in, sum)
	if err == nil && suite.HasErased() {
		err = contracts.ReferenceMismatch.Errorf(
			"an erasure took part of the holdout of %s: an administrator must set its policy again with another --holdout; qilbee suite show %s prints what remains",
			tool,
			sum,
		)
	}
	return suite, err
}

// materials loads the policy and the suites to which an evaluation is bound.
func (s *Service) materials(ctx context.Context, e contracts.Evaluation) (contracts.Export, error) {
	policy, errPolicy := s.spec(ctx, e.Namespace, e.Policy)
	visible, errVisible := s.suite(ctx, e.Namespace, e.Tool, e.Suite)
	hidden, errHidden := s.hiddenSuite(ctx, e.Namespace, e.HiddenSuite)
	holdout, errHoldout := s.hiddenSuite(ctx, e.Namespace, policy.Holdout)
	return contracts.Export{
		Evaluation:  e,
		Policy:      policy,
		Suite:       visible,
		HiddenSuite: hidden,
		Holdout:     holdout,
	}, cmp.Or(errPolicy, errVisible, errHidden, errHoldout)
}
