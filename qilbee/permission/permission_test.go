package permission_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/permission"
)

func TestAHigherLimitOnFilesTakesAGrant(t *testing.T) {
	for _, test := range []struct{ usual, asked, needed int64 }{
		{0, 0, 0},
		{0, 1 << 20, 0},
		{0, 1 << 30, 1 << 30},
		{1 << 20, 0, contracts.Limits{}.Files()},
	} {
		profile := contracts.ProfileSpec{Limits: contracts.Limits{FileBytes: test.asked}}
		needed := permission.OfProfile(profile, contracts.Limits{FileBytes: test.usual})
		refusal := permission.Check(contracts.Tool{}, needed)
		if needed.Limits.FileBytes != test.needed || (refusal != nil) != (test.needed > 0) {
			t.Errorf("%+v needs %+v: %v", test, needed, refusal)
		}
		if err := permission.Check(contracts.Tool{Granted: needed}, needed); err != nil {
			t.Error(err)
		}
	}
}
