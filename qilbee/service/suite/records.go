package suite

import (
	"context"
	"crypto/rand"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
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

// Records reads and stages one scope's suites, for services that have authorised their caller.
type Records struct {
	Store storage.Store
	In    contracts.Namespace
}

func suiteID(tool string, sum digest.Digest) string { return tool + "/" + sum.Hex() }

// Visible loads one of a tool's visible suites. An empty digest names the empty suite.
func (r Records) Visible(ctx context.Context, tool string, sum digest.Digest) (contracts.Suite, error) {
	if sum == "" {
		return contracts.Suite{}, nil
	}
	return suites.Load(ctx, r.Store, r.In, suiteID(tool, sum), sum)
}

// Hidden is Visible for a hidden suite or a holdout.
func (r Records) Hidden(ctx context.Context, sum digest.Digest) (contracts.Suite, error) {
	if sum == "" {
		return contracts.Suite{}, nil
	}
	if !sum.Valid() {
		return contracts.Suite{}, contracts.InvalidRequest.Errorf("%.80q is not a suite's whole digest", sum)
	}
	row, err := hiddenSuites.Find(ctx, r.Store, r.In, sum.Hex())
	if err != nil {
		return contracts.Suite{}, err
	}
	return row.Value, storage.VerifyRemains(ctx, r.Store, row.Key, row.Value, sum)
}

// CopyVisible returns the visible cases that a tool holds, and makes tx fail if any is erased first.
func (r Records) CopyVisible(ctx context.Context, tx *storage.Tx, tool contracts.Tool) ([]contracts.Case, error) {
	return r.copy(ctx, tx, suites, suiteID(tool.Name, ""), tool.Suite)
}

// CopyHidden is CopyVisible for its hidden cases.
func (r Records) CopyHidden(ctx context.Context, tx *storage.Tx, tool contracts.Tool) ([]contracts.Case, error) {
	return r.copy(ctx, tx, hiddenSuites, "", tool.HiddenSuite)
}

func (r Records) copy(
	ctx context.Context, tx *storage.Tx, table storage.Table[contracts.Suite], prefix string, sum digest.Digest,
) ([]contracts.Case, error) {
	if sum == "" {
		return nil, nil
	}
	row, err := table.Get(ctx, r.Store, r.In, prefix+sum.Hex())
	if err != nil {
		return nil, err
	}
	row.Guard(tx)
	return row.Value.Remaining().Cases, storage.VerifyRemains(ctx, r.Store, row.Key, row.Value, sum)
}

// StageVisible stages a visible suite of a tool, and returns its digest.
func (r Records) StageVisible(
	ctx context.Context, tx *storage.Tx, tool string, cases []contracts.Case,
) (digest.Digest, error) {
	return r.stage(ctx, tx, suites, suiteID(tool, ""), contracts.Suite{Cases: cases})
}

// StageHidden is StageVisible for hidden cases. It adds the scope's salt, so that the digest confirms no guess.
func (r Records) StageHidden(ctx context.Context, tx *storage.Tx, cases []contracts.Case) (digest.Digest, error) {
	salt, err := salts.Get(ctx, r.Store, r.In, "")
	if err != nil {
		return "", err
	}
	if !salt.Exists() {
		salt.Value = rand.Text()
		salt.Put(tx)
	}
	return r.stage(ctx, tx, hiddenSuites, "", contracts.Suite{Salt: salt.Value, Cases: cases})
}

// stage keeps a suite under a prefix and its digest. Cases that are given again
// after an erasure make another suite, since the one that they made before is no longer whole.
func (r Records) stage(
	ctx context.Context, tx *storage.Tx, table storage.Table[contracts.Suite], prefix string, suite contracts.Suite,
) (digest.Digest, error) {
	for salt := suite.Salt; ; {
		sum, err := digest.Of(suite)
		if err != nil {
			return "", err
		}
		row, err := table.Get(ctx, r.Store, r.In, prefix+sum.Hex())
		if err != nil {
			return "", err
		}
		if !row.Exists() {
			row.Value = suite
			meter.Put(tx, row)
		}
		if !row.Value.HasErased() {
			return sum, nil
		}
		suite.Salt = salt + sum.Hex()
	}
}

// Attached reads the cases that every evaluation of an artifact is to include.
func (r Records) Attached(ctx context.Context, tool string, code digest.Digest) (storage.Row[[]contracts.Case], error) {
	return attached.Get(ctx, r.Store, r.In, suiteID(tool, code))
}

// Attach adds to those, so that however a repair comes to be released, its regression case goes with it.
func (r Records) Attach(
	ctx context.Context, tx *storage.Tx, tool string, code digest.Digest, cases []contracts.Case,
) error {
	row, err := r.Attached(ctx, tool, code)
	if err != nil {
		return err
	}
	// Two requests can end in one artifact. Where their cases clash, the later stands.
	row.Value, _ = decision.Extend(row.Value, cases, false, decision.AnyInput)
	if row.Value == nil {
		row.Value = cases
	}
	meter.Put(tx, row)
	return nil
}
