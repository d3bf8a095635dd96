package usage

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records, for integrity.Check. calls is the table of the invocations that they count.
func RecordKinds(calls storage.Table[invocation.Invocation]) []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(entries, func(e integrity.Exam, counted entry) error {
			if counted.Call == nil {
				return nil
			}
			v, err := integrity.Read(e, calls, counted.Call.ID)
			same := v.State == counted.Call.State && v.Request.Tool == counted.Adds.Tool &&
				v.Request.Caller == counted.Adds.Caller &&
				v.Request.Hidden == counted.Adds.Hidden
			return cmp.Or(err, integrity.Want(same, "it does not agree with call %q", v.ID))
		}),
		integrity.Of(totals, func(e integrity.Exam, total contracts.UsageTotal) error {
			return e.Named(invocation.Shelf(total.Hidden) + total.Tool + "/" + total.Caller)
		}),
		integrity.Of(activities, nil),
	}
}
