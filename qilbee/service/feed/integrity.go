package feed

import (
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// RecordKinds are this package's records, for integrity.Check. calls is the table of the invocations that they are of.
func RecordKinds(calls storage.Table[invocation.Invocation]) []integrity.Kind {
	verifyEntry := func(e integrity.Exam, entry Entry) {
		if entry.Call == nil {
			return
		}
		v, adds := integrity.Read(e, calls, entry.Call.ID), entry.Adds
		same := v.State == entry.Call.State && v.Request.Tool == adds.Tool && v.Request.Caller == adds.Caller
		e.Want(same && v.Request.Rules().Hidden == adds.Hidden, "it does not agree with call %q", v.ID)
	}
	return []integrity.Kind{
		integrity.Of(Entries, verifyEntry).Light(),
		integrity.Of(lateEntries, verifyEntry).Light(),
		integrity.Of(watermarks, func(e integrity.Exam, _ string) { e.Named("") }),
		integrity.Of(cursors, func(e integrity.Exam, position string) {
			e.Want(position <= integrity.Read(e.At(everywhere), watermarks, ""), "it is ahead of the feed")
		}),
	}
}
