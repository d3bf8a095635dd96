package remote

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
)

// DispatchReply is a report, and for how long later dispatches of the same epoch may leave the artifact out.
// A dispatch is never sent twice (I2), so a client needs this promise beforehand.
type DispatchReply struct {
	contracts.Report
	ArtifactLeaseMS int64 `json:"artifact_lease_ms,omitzero" doc:"For how long the executor will keep the artifact."`
}

// serveDispatch fills in an artifact that was left out. If it cannot, the executor refuses the empty one (E4).
func serveDispatch(e executor.Executor) func(context.Context, executor.Dispatch) (DispatchReply, error) {
	cache, caches := e.(executor.ArtifactCache)
	return func(ctx context.Context, d executor.Dispatch) (reply DispatchReply, err error) {
		if caches && d.Artifact.Kind == "" {
			d.Artifact, _ = cache.LeaseArtifact(d.Ticket.Artifact)
		}
		reply.Report, err = e.Dispatch(ctx, d)
		if !caches || reply.Evidence.Outcome == contracts.OutcomeNotStarted {
			return reply, err
		}
		if _, leased := cache.LeaseArtifact(d.Ticket.Artifact); leased {
			reply.ArtifactLeaseMS = executor.ArtifactLease.Milliseconds()
		}
		return reply, err
	}
}

type leaseKey struct {
	epoch    string
	artifact digest.Digest
}

// lease is an artifact that an executor has promised to keep.
type lease struct {
	artifact contracts.Manifest
	until    time.Time
}

func (c *client) Dispatch(ctx context.Context, d executor.Dispatch) (contracts.Report, error) {
	key, artifact, sent := leaseKey{d.Ticket.Epoch, d.Ticket.Artifact}, d.Artifact, time.Now()
	held, known := c.leases.Get(key)
	if sent.Before(held.until) && reflect.DeepEqual(held.artifact, artifact) {
		d.Artifact = contracts.Manifest{}
	}
	reply, err := post[DispatchReply](ctx, c, pathDispatch, d)
	if errors.Is(err, contracts.Overloaded) {
		// A refusal is not evidence. A fence gets the executor's signed report, whether or not it took the call.
		return c.Status(ctx, executor.Query{Ticket: d.Ticket, Memo: d.Memo, Fence: true, Busy: true})
	}
	// The other half of a lease is for the time that a dispatch takes to arrive.
	usable := time.Duration(reply.ArtifactLeaseMS) * time.Millisecond / 2
	if usable > 0 || known {
		c.leases.Put(key, lease{artifact, sent.Add(usable)}, artifact.Footprint())
	}
	return reply.Report, err
}
