package access_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
)

func TestPastAStrictLimitOnlyTokensThatHaveWorkedAreLookedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limit access.FailureLimit
		lookups := 0
		try := func(ctx context.Context, address, token string) error {
			return limit.TryStrictly(ctx, address, token, func() error {
				if lookups++; token == "bad" {
					return contracts.Unauthenticated.Errorf("no")
				}
				return nil
			})
		}
		const flooder, other = "192.0.2.1:1", "192.0.2.2:1"
		_ = try(t.Context(), flooder, "known")
		for range 300 {
			_ = try(t.Context(), flooder, "bad")
		}
		if err := try(t.Context(), flooder, "new"); !errors.Is(err, access.ErrTooManyFailures) || lookups != 201 {
			t.Errorf("after %d lookups, a new token gave %v", lookups, err)
		}
		if err := errors.Join(try(t.Context(), flooder, "known"), try(t.Context(), other, "new")); err != nil {
			t.Errorf("a token that has worked, or another address, gave %v", err)
		}
	})
}
