// Package developer is a development worker that drives a model: it claims a
// request, asks for a candidate, and feeds the failures back until the platform
// ends the request. It needs only a key that can report, and links no model's SDK.
package developer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/wait"
)

const (
	claimWait  = 20 * time.Second
	retryPause = time.Second
	// longestPause bounds the growing pause of a suspended tenant's worker, each of whose claims is audited.
	longestPause = 30 * time.Second
)

// DefaultMaxOutputTokens leaves room for a model's thinking, which counts as output.
const DefaultMaxOutputTokens = 32_000

// Worker serves the scopes of its client's key. Client and Generator are required.
type Worker struct {
	Client    *client.Client
	Generator Generator
	// MaxOutputTokens bounds each reply, thinking included: DefaultMaxOutputTokens unless set.
	MaxOutputTokens int64
	// Parallel is how many requests it works on at once: 1 unless set.
	Parallel int
	// Lease is how long after its death another worker can take over: 15 seconds unless set.
	Lease time.Duration
	// Ready, if set, is called once the platform has first heard from it.
	Ready func()
	Log   *slog.Logger
}

// Run works until ctx ends, or the platform refuses the worker's key. It waits while its tenant is suspended.
func (w Worker) Run(ctx context.Context) error {
	w.MaxOutputTokens = cmp.Or(w.MaxOutputTokens, DefaultMaxOutputTokens)
	w.Lease, w.Log = cmp.Or(w.Lease, 15*time.Second), cmp.Or(w.Log, slog.Default())
	ready := sync.OnceFunc(func() {
		if w.Ready != nil {
			w.Ready()
		}
	})
	workers, working := errgroup.WithContext(ctx)
	for range max(w.Parallel, 1) {
		workers.Go(func() error { return w.serve(working, ready) })
	}
	return workers.Wait()
}

func (w Worker) serve(ctx context.Context, ready func()) error {
	request := contracts.ClaimRequest{LeaseMS: w.Lease.Milliseconds()}
	for id, pause := client.NewID(), retryPause; ctx.Err() == nil; {
		claim, err := w.Client.Claim(ctx, id, request)
		// A claim whose outcome is unknown may hold a lease, which only a repeat finds.
		if !errors.Is(err, contracts.OutcomeUnknown) {
			id = client.NewID()
		}
		if contracts.IsSuspended(err) {
			w.Log.WarnContext(ctx, "the tenant is suspended, so the worker waits")
			wait.Sleep(ctx, pause)
			pause = min(2*pause, longestPause)
			continue
		}
		pause = retryPause
		if contracts.IsAny(err, contracts.Unauthenticated, contracts.Forbidden, contracts.InvalidRequest) {
			return err
		}
		if err == nil {
			ready()
			request.WaitMS = claimWait.Milliseconds()
		}
		if claim.Development != nil {
			err = w.work(ctx, claim)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, contracts.LeaseLost) {
			w.Log.WarnContext(ctx, "development work failed, and will be claimed again", "error", err)
			wait.Sleep(ctx, retryPause)
		}
	}
	return nil
}
