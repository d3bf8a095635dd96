package fleet

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

// NamedProfile finds the profile from which a tenant's push can get a spec by adding the fewest hosts.
// It is the zero value if there is none.
func (f *Fleet) NamedProfile(
	ctx context.Context, tenant string, spec contracts.ProfileSpec,
) (contracts.Profile, error) {
	all, err := f.named(ctx)
	var best contracts.Profile
	for _, profile := range all {
		if yields(profile, tenant, spec) && (best.Name == "" || len(profile.Spec.Hosts) > len(best.Spec.Hosts)) {
			best = profile
		}
	}
	return best, err
}
