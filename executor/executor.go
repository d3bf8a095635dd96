// Package executor defines what runs learned code. An executor never sees the
// platform's database and only answers the platform, except that it may ask to join.
package executor

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Protocol is the version of this interface on the wire.
const Protocol = 1

// Executor runs each operation at most once, and says what became of it. Its
// methods are safe for concurrent use.
//
// An error from Dispatch, Status or Cancel says nothing of the operation. Only
// a signed report does, and every final report is durable before it is returned.
type Executor interface {
	// Info describes the executor as it is now.
	Info(ctx context.Context) (Info, error)

	// Describe locks a source's packages, loads it with no outside effect, and finds
	// how to call it. A fault of the source is a contracts.InvalidSource refusal.
	Describe(ctx context.Context, request DescribeRequest) (Description, error)

	// Dispatch starts an operation, unless it is known already, is fenced, or
	// is for another epoch. The operation goes on when ctx ends. The caller
	// must never change what the dispatch, or the report, points to.
	Dispatch(ctx context.Context, dispatch Dispatch) (contracts.Report, error)

	// Status reports on an operation, and never starts one.
	Status(ctx context.Context, query Query) (contracts.Report, error)

	// Cancel stops an operation, or fences one that has not arrived. It reports
	// "cancelled" only once nothing of the operation is running or ever will.
	Cancel(ctx context.Context, query Query) (contracts.Report, error)

	// Answer tells a running composite what became of a call that it asked for. Only
	// the first answer to a request counts, and one to an operation that has ended is dropped.
	Answer(ctx context.Context, answer Answer) error

	// Unacknowledged lists some of the ended operations whose results are still
	// kept, in order of their names, starting after the given one.
	Unacknowledged(ctx context.Context, after string) ([]contracts.Ticket, error)

	// Acknowledge says that some operations' reports are stored elsewhere. Their
	// results are erased, and the rest of their entries kept for a stated time.
	Acknowledge(ctx context.Context, acknowledgement Acknowledgement) error

	// Recall lists some of the journal's entries, in order of their positions, starting after the given one.
	Recall(ctx context.Context, after Position) (Recollection, error)
}

// ArtifactCache is an Executor that keeps artifacts, so that a platform need not send one with every call.
// Package remote leaves an artifact out and puts it back, so Dispatch still gets each one whole.
type ArtifactCache interface {
	// LeaseArtifact returns an artifact that has matched its digest, if it has that. It must
	// then have it for ArtifactLease, unless its epoch ends first.
	LeaseArtifact(sum digest.Digest) (_ contracts.Manifest, found bool)
}

// ArtifactLease is how long an ArtifactCache keeps an artifact after it was last asked for it.
const ArtifactLease = time.Minute

// Connector returns the executor at a URL. It must be cheap, and send nothing.
type Connector func(url, credential string) (Executor, error)

// Info is what a platform needs in order to choose an executor.
type Info struct {
	Protocol  int    `json:"protocol"`
	PublicKey string `json:"public_key"`
	Epoch     string `json:"epoch"`
	// Runtime is the executor's first, which a new default profile gets.
	Runtime       contracts.Runtime   `json:"runtime"`
	OtherRuntimes []contracts.Runtime `json:"other_runtimes,omitempty"`
	// Ceiling is the most that a profile may ask for.
	Ceiling contracts.Limits `json:"ceiling"`
	// Network is whether it can run a profile that has network access.
	Network bool `json:"network"`
	// Features are what it can do beside this interface.
	Features []Feature `json:"features,omitempty"`
	// Capacity is how many operations it will hold, running or queued. It is 0
	// while the executor shuts down.
	Capacity int `json:"capacity"`
	// Held is how many it holds now.
	Held int `json:"held"`
	// Obstacle, if set, is why it starts no call for now.
	Obstacle string `json:"obstacle,omitzero"`
	// Mark is the highest that its journal has given to an entry.
	Mark int64 `json:"mark"`
	// Enforcement is zero if the executor does not say.
	Enforcement Enforcement `json:"enforcement,omitzero"`
}

// Enforcement is how an executor keeps one call from taking what others need. It is for operators to read.
type Enforcement struct {
	// Memory is MemoryByCgroups or MemoryBySampling.
	Memory string `json:"memory"`
	// FairShares is whether tenants with busy calls get equal shares of the processors.
	FairShares bool `json:"fair_shares"`
}

// The ways to enforce a memory limit. A call can pass its limit briefly between samples.
const (
	MemoryByCgroups  = "cgroups"
	MemoryBySampling = "sampling"
)

// Supports reports whether the executor can honour a profile.
func (i Info) Supports(profile contracts.ProfileSpec) bool {
	offered := profile.Runtime == i.Runtime || slices.Contains(i.OtherRuntimes, profile.Runtime)
	return offered && profile.Limits.Within(i.Ceiling) && (i.Network || len(profile.Hosts) == 0)
}

// DescribeRequest asks how a source is called.
type DescribeRequest struct {
	Tenant string `json:"tenant"`
	Tool   string `json:"tool"`
	Source string `json:"source"`
	// File, Modules and Files are as in a manifest.
	File    string              `json:"file,omitzero"`
	Modules contracts.Modules   `json:"modules,omitzero"`
	Files   contracts.DataFiles `json:"files,omitzero"`
	// Staged is the name under which those files were staged, as if it were an operation's.
	Staged string `json:"staged,omitzero"`
	// ListTools asks for the description's Tools, in place of one tool's signature.
	ListTools bool `json:"list_tools,omitzero"`
	// LoadOnly says that the platform keeps a signature that it has, so the source need only load and have the
	// Function. An executor may then leave the signature out.
	LoadOnly bool `json:"load_only,omitzero"`
	// Function, if empty, is for the executor to find.
	Function string                `json:"function,omitzero"`
	Profile  contracts.ProfileSpec `json:"profile"`
	// Packages and Secrets add to those that the source declares.
	Packages []string `json:"packages,omitzero"`
	Secrets  []string `json:"secrets,omitzero"`
	// Locked is set within an executor, once it has chosen the packages.
	Locked *contracts.Packages `json:"-"`
	// Local is set within an executor too, and has the Files.
	Local LocalFiles `json:"-"`
}

// Description is what an executor finds in a source.
type Description struct {
	contracts.Signature
	Packages contracts.Packages `json:"packages,omitzero"`
	// Secrets and Calls are the names of the secrets and of the tools that it needs.
	Secrets []string `json:"secrets,omitzero"`
	Calls   []string `json:"calls,omitzero"`
	// Examples are the cases that its documentation shows.
	Examples []contracts.Case `json:"examples,omitzero"`
	// Tools are all that it defines, if the request asked for them.
	Tools []contracts.SourceTool `json:"tools,omitzero"`
	// Notes are what its author should be told.
	Notes []string `json:"notes,omitzero"`
}

// Dispatch is a ticket, with the content that its digests name.
type Dispatch struct {
	Ticket   contracts.Ticket      `json:"ticket"`
	Artifact contracts.Manifest    `json:"artifact,omitzero" doc:"May be left out while the executor's lease on it lasts."`
	Profile  contracts.ProfileSpec `json:"profile"`
	Input    json.RawMessage       `json:"input"`
	// Secrets are values by name. They must reach no journal, log or report.
	Secrets map[string]string `json:"secrets,omitzero"`
	// Bound are secrets for which the tool gets a placeholder. Their values are as secret as the others.
	Bound map[string]BoundSecret `json:"bound,omitzero"`
	// Conditions are those of the case that the call, or the root of its tree, runs. With HTTP, even an empty
	// list, nothing leaves the sandbox. The result's Playback names them by their digest.
	Conditions contracts.Conditions `json:"conditions,omitzero"`
	// Answered is the Playback's, of the calls of the same tree that have ended.
	Answered []int `json:"answered,omitzero"`
	// Record asks for the result's Recording. Conditions then has only Now, and there is no Playback.
	Record bool `json:"record,omitzero"`
	// Child marks a call that a composite waits for, which must be held even past the capacity.
	Child bool `json:"child,omitzero"`
	// Graded marks a call on which a tool is judged. The executor may then run it past
	// its time limit, to learn whether a timeout is the tool's doing or the machine's.
	Graded bool `json:"graded,omitzero"`
	// SlowMS, if set, is the time past which a graded call may break a ceiling on latency.
	// A call that takes longer reports its delay, however small that is.
	SlowMS int64 `json:"slow_ms,omitzero"`
	// Memo is the platform's own note, which the journal keeps for Recall. It holds no payload.
	Memo string `json:"memo,omitzero"`
	Wait Wait   `json:"wait_ms"`
}

// BoundSecret is a secret that only the proxy may use (E7).
type BoundSecret struct {
	contracts.SecretBinding
	// Value is empty if the call's requests are answered from a case. Only then may the binding be raw.
	Value string `json:"value,omitzero"`
}

// Size is about how many bytes an executor holds for the dispatch while it runs.
func (d Dispatch) Size() int {
	code := len(d.Artifact.Source) + d.Artifact.Modules.Size() + len(d.Artifact.Packages.Lock)
	return len(d.Input) + code + d.Conditions.ExchangeBytes()
}

// InvocationID is the ID that the tool sees.
func (d Dispatch) InvocationID() string {
	if d.Conditions.HTTP != nil {
		return contracts.CaseInvocationID
	}
	return d.Ticket.Operation[strings.LastIndex(d.Ticket.Operation, "/")+1:]
}

// Query asks about a ticket.
type Query struct {
	Ticket contracts.Ticket `json:"ticket"`
	// Fence makes an operation that has not arrived "not_started" for good. The
	// platform sets it by its own clock, so safety never rests on the executor's.
	Fence bool `json:"fence,omitzero"`
	// Busy says that the executor had no room for the dispatch, which is then the cause that a fence gives.
	Busy bool `json:"busy,omitzero"`
	// Seen is how many of a composite's requests the platform has recorded. A later one ends the wait.
	Seen int `json:"seen,omitzero"`
	// Memo is as in Dispatch, for the entry that a fence or a cancel may make.
	Memo string `json:"memo,omitzero"`
	Wait Wait   `json:"wait_ms"`
}

// Answer is the answer to one of a composite's requests.
type Answer struct {
	Ticket contracts.Ticket `json:"ticket"`
	Number int              `json:"number"`
	contracts.ChildAnswer
}

// Wait is how many milliseconds a reply may be held back for a running operation to end.
type Wait int64

// WaitFor converts a duration.
func WaitFor(d time.Duration) Wait { return Wait(d.Milliseconds()) }

// Duration is the wait, at most a minute.
func (w Wait) Duration() time.Duration { return time.Duration(min(w, 60_000)) * time.Millisecond }
