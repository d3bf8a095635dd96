package gateway

import (
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/storage"
)

// sentCall is a call that this gateway dispatched and is following.
type sentCall struct {
	reserved invocation.Invocation
	// began is before its reservation was committed.
	began time.Time
	// dispatched is closed once the dispatch is over, and the input no longer needed.
	dispatched chan struct{}
	// done is closed when there is no more to learn from the executor. Then last is the call as it stood.
	done chan struct{}
	last invocation.Invocation

	// Until done is closed, the gateway's mu guards the rest.

	// newest is the latest version of its record that this gateway has written or read.
	newest row
	// receipt is set if this gateway settled it with the result in hand.
	receipt *contracts.Receipt
}

// following returns a call that this gateway is following, or nil.
func (g *Gateway) following(key storage.Key) *sentCall {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.followed[key]
}

// remember notes a stored version of a call's record, and any result that was stored with it.
func (g *Gateway) remember(stored row, result *contracts.Result) {
	g.mu.Lock()
	defer g.mu.Unlock()
	sent, v := g.followed[stored.Key], stored.Value
	if sent == nil || sent.reserved.Ticket() != v.Ticket() { // after a restore, the ID may be another call's
		return
	}
	if stored.Version > sent.newest.Version {
		sent.newest = stored
	}
	if result != nil && v.State.Final() && v.Outcome() != nil {
		sent.receipt = new(v.Receipt(*result))
	}
}

// recall is calls.Find, but takes the record of a call that this gateway follows from memory. That may be out of date,
// so it is for a step whose commit checks the version, or one that a later reconciliation makes up for.
func (g *Gateway) recall(ctx context.Context, in contracts.Namespace, id string) (row, error) {
	trustedSince := g.executors.ViewSince()
	var known row
	g.mu.Lock()
	if sent := g.followed[callstore.Key(in, id)]; sent != nil && sent.began.After(trustedSince) {
		known = sent.newest
	}
	g.mu.Unlock()
	if known.Exists() {
		return known, nil
	}
	return g.calls.Find(ctx, in, id)
}
