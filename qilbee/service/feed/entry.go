package feed

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// Entries are due until they are published. An ID orders one in its scope, and a rank among its tool's.
const Entries storage.Table[Entry] = "usage_entry"

// Entry is what a call leaves when it settles, and again if late evidence changes its usage.
type Entry struct {
	// Adds is what to add to a total.
	Adds contracts.UsageTotal `json:"adds"`
	// Call is nil in an entry that only corrects a total.
	Call *contracts.CallSummary `json:"call,omitzero"`
	// Input starts the digest of a live call's input, so that readers can tell repeats apart. Older entries lack it.
	Input string `json:"input,omitzero"`
	// Bypass is whether a live call could not have gone to a canary: it had an expectation, or was a pinned child.
	Bypass bool `json:"bypass,omitzero"`
	// InputBytes is the size of the call's input, and ResultBytes that of the result
	// which was stored with the entry. Older entries lack them.
	InputBytes  int64 `json:"input_bytes,omitzero"`
	ResultBytes int64 `json:"result_bytes,omitzero"`
	// BelongsAt is when the usage took place, if it was learned later: from late evidence, or after a restore.
	BelongsAt time.Time `json:"belongs_at,omitzero"`
	// CopyOf, in the copy of an entry that landed late, is that entry's position.
	CopyOf string `json:"copy_of,omitzero"`
	// Published is inPlace or late. An entry that has neither, and is not due,
	// is from a version with no feed, which has added it to its total already.
	Published string `json:"published,omitzero"`
}

const inPlace, late = "in_place", "late"

// ListPrefix starts the ID or rank of a call, or of its usage, in a list. Hidden
// ones are listed apart, so that not even a page's size tells of them (R6).
func ListPrefix(hidden bool) string {
	if hidden {
		return "hidden/"
	}
	return "visible/"
}

// ListableBy is the prefix of all that a caller may list.
func ListableBy(caller contracts.Principal) string {
	if caller.Can(contracts.CanAudit) {
		return ""
	}
	return ListPrefix(false)
}

// Append stages the entry, if any, for a step of an invocation.
func Append(tx *storage.Tx, before invocation.Invocation, step invocation.Step, resultBytes int64) {
	was, is, request := share(before), share(step.Next), step.Next.Request
	if was == is && (resultBytes == 0 || is.Calls == 0) {
		return
	}
	e := Entry{Adds: contracts.UsageTotal{
		Tool: request.Tool, Caller: request.Caller, Hidden: request.Rules().Hidden,
		Calls: is.Calls - was.Calls, Unmeasured: is.Unmeasured - was.Unmeasured,
		WallMS: is.WallMS - was.WallMS, CPUMS: is.CPUMS - was.CPUMS,
	}, ResultBytes: resultBytes, BelongsAt: before.SettledAt}
	if before.Recovered {
		e.BelongsAt = before.ReservedAt
	}
	if e.Adds.Calls > 0 {
		e.InputBytes = int64(step.Next.InputBytes)
		r := step.Next.Receipt(*cmp.Or(step.Result, new(contracts.Result)))
		e.Call = &contracts.CallSummary{
			ID: r.ID, Tool: r.Tool, Release: r.Release, Caller: r.Caller, Parent: r.Parent,
			Evaluation: r.Evaluation, Development: r.Development, Draft: request.UnderDraft(),
			Replay: r.Replay, Canary: r.Canary,
			State: r.State, Code: cmp.Or(r.Error, &contracts.Failure{Code: step.Next.Code}).Code,
			WallMS: r.Usage.WallMS, SettledAt: r.SettledAt,
		}
		if e.Call.OfRelease() {
			e.Input, e.Bypass = InputKey(request.Input), request.ExpectedRelease != 0 || request.ExpectedArtifact != ""
		}
	}
	Schedule(tx, step.Next.Namespace, e, tx.Now)
}

// InputKey is what an entry has of its input's digest.
func InputKey(input digest.Digest) string { return fmt.Sprintf("%.16s", input.Hex()) }

// Schedule stages an entry, to be published at a time.
func Schedule(tx *storage.Tx, in contracts.Namespace, e Entry, at time.Time) {
	prefix, position := ListPrefix(e.Adds.Hidden), newPosition(tx.Now)
	row := Entries.New(in, prefix+position, e)
	row.Due, row.Rank = at, prefix+e.Adds.Tool+"/"+position
	row.Put(tx)
}

// positions counts those that this process has made, which keeps in order those of one time.
var positions atomic.Uint32

// newPosition is a storage.Rank with a shorter ID, since each call's position is in the database four times.
func newPosition(at time.Time) string {
	stamp, _, _ := strings.Cut(storage.Rank(at), "-")
	return fmt.Sprintf("%s-%06x%.6s", stamp, positions.Add(1)&0xffffff, rand.Text())
}

// share is what an invocation adds to its total. Late evidence changes it.
func share(v invocation.Invocation) contracts.UsageTotal {
	if !v.State.Final() {
		return contracts.UsageTotal{}
	}
	var used contracts.Usage
	if evidence := v.Outcome(); evidence != nil {
		used = evidence.Usage
	}
	total := contracts.UsageTotal{
		Calls:  1,
		WallMS: *cmp.Or(used.WallMS, new(int64)),
		CPUMS:  *cmp.Or(used.CPUMS, new(int64)),
	}
	if used.WallMS == nil || used.CPUMS == nil {
		total.Unmeasured = 1
	}
	return total
}
