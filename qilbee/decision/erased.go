package decision

import (
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// ErrErased is what Verify says of an export that lacks evidence because of an erasure.
var ErrErased = errors.New("some of its cases or results were erased, so it can no longer be recomputed")

func checkNotErased(x contracts.Export) error {
	for _, receipt := range x.Receipts {
		if receipt.PayloadErased {
			return ErrErased
		}
	}
	if slices.ContainsFunc([]contracts.Suite{x.Suite, x.HiddenSuite, x.Holdout}, contracts.Suite.HasErased) {
		return ErrErased
	}
	return nil
}
