package fleet

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(executors, func(e integrity.Exam, record registration) error {
			return cmp.Or(record.check(e.ID), integrity.Need(e, Collections, e.ID))
		}),
		integrity.Of(Collections, func(e integrity.Exam, _ struct{}) error {
			record, err := integrity.Read(e, executors, e.ID)
			return cmp.Or(err, e.Scheduled(record.State != contracts.ExecutorRetired))
		}),
		integrity.Of(marks, nil),
		integrity.Of(restores, func(e integrity.Exam, restore Restore) error {
			return cmp.Or(
				e.Named(restoreID), integrity.Want(!restore.NoticedAt.IsZero(), "it does not say when it was noticed"),
			)
		}),
		integrity.Of(profiles, func(e integrity.Exam, profile contracts.Profile) error {
			return cmp.Or(
				e.Named(profile.Name), integrity.Digests(profile.Spec, profile.Digest), NeedSpec(e, profile.Digest),
			)
		}),
		integrity.Of(successions, func(e integrity.Exam, retired []Retirement) (err error) {
			for _, r := range retired {
				for _, profile := range []contracts.Profile{r.From, r.To} {
					err = cmp.Or(
						err, integrity.Digests(profile.Spec, profile.Digest), integrity.Need(e, profiles, profile.Name),
					)
				}
			}
			return err
		}),
		integrity.Of(
			specs, func(e integrity.Exam, spec contracts.ProfileSpec) error { return integrity.Digests(spec, e.ID) },
		),
		integrity.Of(aliases, func(e integrity.Exam, name string) error { return integrity.Need(e, profiles, name) }),
	}
}

// NeedSpec is a fault unless there is a profile with this digest.
func NeedSpec(e integrity.Exam, sum digest.Digest) error {
	return integrity.Need(e.At(everywhere), specs, sum.Hex())
}

// NeedPin is a fault unless an executor is registered with this signing key.
func NeedPin(e integrity.Exam, name, publicKey string) error {
	record, err := integrity.Read(e.At(everywhere), executors, name)
	return cmp.Or(
		err,
		integrity.Want(record.PublicKey == publicKey, "its signing key is not the one pinned for executor %q", name),
	)
}
