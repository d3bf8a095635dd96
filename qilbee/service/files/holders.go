package files

import (
	"cmp"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// The kinds of holder. Each starts the IDs of its holds.
const (
	uploads     = "upload/"
	calls       = "call/"
	hiddenCalls = "hidden_call/"
	cases       = "case/"
	hiddenCases = "hidden_case/"
	tools       = "tool/"
)

// Holder is something that names files.
type Holder struct {
	kind, id string
	// by is the subject that named them.
	by string
}

// CallHolder holds the files of a whole tree of calls. They pass those to each other, and are erased together.
func CallHolder(r invocation.Reservation) Holder {
	holder := Holder{calls, cmp.Or(r.Request.Root, r.ID), r.Request.Caller}
	if r.Request.Rules().Hidden {
		holder.kind = hiddenCalls
	}
	return holder
}

// CaseHolder holds the files of all the cases with one input, in whichever suites, since an erasure finds them by that.
func CaseHolder(input digest.Digest, hidden bool) Holder {
	if hidden {
		return Holder{kind: hiddenCases, id: input.Hex()}
	}
	return Holder{kind: cases, id: input.Hex()}
}

// ToolHolder holds the data files of all a tool's artifacts, none of which is ever erased.
func ToolHolder(tool string) Holder { return Holder{kind: tools, id: tool} }

func uploadBy(subject string) Holder { return Holder{uploads, subjectKey(subject), subject} }

// subjectKey has no slash, whatever a host's own sign-in calls its users.
func subjectKey(subject string) string { return digest.Bytes([]byte(subject)).Hex()[:32] }

func (h Holder) prefix() string { return h.kind + h.id + "/" }

func (h Holder) holdID(sum digest.Digest) string { return h.prefix() + sum.Hex() }

// rank orders a file's holds by who may read through them.
func (h Holder) rank(sum digest.Digest) string {
	return sum.Hex() + "/" + h.kind + subjectKey(h.by) + "/" + h.id
}

// Reader is the holds through which someone may read a file, as the starts of their ranks after its digest.
type Reader []string

// ReaderOf lets a key read what it uploaded, and the files of the calls, cases and tools that it may read.
func ReaderOf(key contracts.Grant) Reader {
	own := subjectKey(key.Subject) + "/"
	reader := Reader{uploads + own, calls + own, hiddenCalls + own}
	allow := func(kind string, anyOf ...contracts.Capability) {
		if slices.ContainsFunc(anyOf, key.Can) {
			reader = append(reader, kind)
		}
	}
	allow(calls, contracts.CallReaders()...)
	allow(tools, contracts.CanRead)
	allow(cases, contracts.CanRead, contracts.CanEvaluate, contracts.CanAudit)
	allow(hiddenCalls, contracts.CanAudit)
	allow(hiddenCases, contracts.CanAudit)
	return reader
}

// ReaderFor says which files a call's input may name. The platform's own calls get those of
// cases and of each other, and a visible one none that is hidden, whatever a case or an output says (R6).
// A replay gets those of the calls that it copies.
func ReaderFor(request invocation.Request) Reader {
	if request.Key != nil {
		return ReaderOf(*request.Key)
	}
	if request.Purpose == invocation.Replay {
		return Reader{calls}
	}
	own := subjectKey(request.Caller) + "/"
	if request.Rules().Hidden {
		return Reader{hiddenCases, hiddenCalls + own}
	}
	return Reader{cases, calls + own}
}

// counted are the holds that put a file in its tenant's total. A candidate could spell
// out hidden cases in the sizes of its files, for its author to read there (R6).
var counted = Reader{calls, uploads, cases, hiddenCases, tools}
