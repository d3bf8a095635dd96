package limits

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(quotas, func(e integrity.Exam, set []contracts.Quota) {
			e.Check(contracts.CheckTenant(e.ID))
			for _, q := range set {
				e.Want(slices.Contains(contracts.Resources(), q.Resource), "it limits an unknown resource")
				e.Want(q.Limit >= 0, "its limit on %s is negative", q.Resource)
				hasPeriod := !q.Per.End(q.SetAt).IsZero()
				e.Want(hasPeriod == (q.Resource != contracts.ResourceStorage), "its period on %s is wrong", q.Resource)
			}
			integrity.Need(e, changes, "")
		}),
		integrity.Of(changes, nil),
	}
}
