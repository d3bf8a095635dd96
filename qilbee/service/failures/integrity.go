package failures

import (
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind { return []integrity.Kind{integrity.Of(groups, verifyGroup)} }

func verifyGroup(e integrity.Exam, r record) {
	e.Named(rowID(r.Tool, idOf(r.FailureGroup)))
	e.Named(rowID(r.Tool, r.ID))
	e.Want(e.Rank != "", "it is not in its scope's list")
	e.Want(r.Message == "", "it holds a call's message")
	e.Want(!r.LastAt.Before(r.FirstAt), "it ends before it starts")
	e.Want(len(r.Samples) == len(r.Inputs) && r.Count >= max(1, int64(len(r.Samples))), "its counts do not agree")
	integrity.Need(e, toolstore.Tools, r.Tool)
	for _, id := range r.Samples {
		v := integrity.Read(e, callstore.Invocations, id)
		e.Want(v.Artifact == r.Artifact && v.Release == r.Release, "call %q is not of its revision", id)
	}
}
