package profile

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(profiles, func(e integrity.Exam, profile contracts.Profile) {
			e.Named(profile.Name)
			integrity.Digests(e, profile.Spec, profile.Digest)
			NeedSpec(e, profile.Digest)
		}),
		integrity.Of(successions, func(e integrity.Exam, retired []retirement) {
			for _, r := range retired {
				for _, profile := range []contracts.Profile{r.From, r.To} {
					integrity.Digests(e, profile.Spec, profile.Digest)
					integrity.Need(e, profiles, profile.Name)
				}
			}
		}),
		integrity.Of(specs, func(e integrity.Exam, spec contracts.ProfileSpec) { integrity.Digests(e, spec, e.ID) }),
		integrity.Of(aliases, func(e integrity.Exam, name string) { integrity.Need(e, profiles, name) }),
	}
}

// NeedSpec wants there to be a profile with this digest.
func NeedSpec(e integrity.Exam, sum digest.Digest) {
	integrity.Need(e.At(everywhere), specs, sum.Hex())
}
