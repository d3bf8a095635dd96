// Package fleet keeps the profiles and the executors that operators register,
// watches the executors' health, and chooses one for each piece of work.
package fleet

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/storage"
)

// everywhere is the namespace of profiles and executors, which belong to no tenant.
var everywhere contracts.Namespace

// Connector returns the executor at a URL. It must be cheap, and send nothing.
type Connector func(url, credential string) (executor.Executor, error)

// Fleet is one server's view of the executors. It is safe for concurrent use.
type Fleet struct {
	gate    access.Gate
	store   storage.Store
	secrets storage.Secrets
	connect Connector
	log     *slog.Logger
	wake    chan struct{}

	mu      sync.Mutex
	members map[string]*member
}

// member is an executor as it was when last probed.
type member struct {
	record contracts.Executor
	client executor.Executor
	info   executor.Info
	// fault is why it gets no new work, or nil.
	fault error
	// busy counts the seats that this server holds on it.
	busy    int
	probing bool
}

// New returns a fleet that knows of no executor until it is Run or refreshed.
func New(gate access.Gate, secrets storage.Secrets, connect Connector) *Fleet {
	return &Fleet{
		gate: gate, store: gate.Store, secrets: secrets, connect: connect, log: gate.Log,
		wake: make(chan struct{}, 1), members: map[string]*member{},
	}
}

// Seat is room for one operation on one executor.
type Seat struct {
	invocation.Placement
	Client executor.Executor
	// Release gives the seat back. It may be called more than once.
	Release func()
}

// Seat chooses the least busy healthy executor that can honour a profile. Its
// refusals are safe to retry (I9).
func (f *Fleet) Seat(profile contracts.ProfileSpec) (Seat, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var best *member
	refusal := contracts.NoExecutor.Retryf("no executor that can run this profile, on %s, is available", profile.Runtime.Name)
	for _, m := range f.members {
		switch {
		case m.fault != nil || !m.info.Supports(profile):
		case m.busy >= m.info.Capacity:
			refusal = contracts.Overloaded.Retryf("every executor for this profile is full")
		case best == nil || m.busy < best.busy:
			best = m
		}
	}
	if best == nil {
		return Seat{}, refusal
	}
	best.busy++
	return Seat{
		Placement: invocation.Placement{Executor: best.record.Name, PublicKey: best.record.PublicKey, Epoch: best.info.Epoch},
		Client:    best.client,
		Release: sync.OnceFunc(func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			best.busy--
		}),
	}, nil
}

// Ready reports whether some executor would take work.
func (f *Fleet) Ready() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.members {
		if m.fault == nil {
			return true
		}
	}
	return false
}

// Reach returns an executor by name, healthy or not, for asking about work that it was given.
func (f *Fleet) Reach(ctx context.Context, name string) (executor.Executor, error) {
	f.mu.Lock()
	var client executor.Executor
	if m := f.members[name]; m != nil {
		client = m.client
	}
	f.mu.Unlock()
	if client != nil {
		return client, nil
	}
	row, err := executors.Find(ctx, f.store, everywhere, name)
	if err != nil {
		return nil, err
	}
	return f.dial(ctx, row.Value)
}

// Describe has an executor of the request's profile load a source.
func (f *Fleet) Describe(ctx context.Context, request executor.DescribeRequest) (contracts.Signature, error) {
	seat, err := f.Seat(request.Profile)
	if err != nil {
		return contracts.Signature{}, err
	}
	defer seat.Release()
	const queueAllowance = time.Minute
	limited, cancel := context.WithTimeout(ctx, request.Profile.Limits.Wall()+queueAllowance)
	defer cancel()
	signature, err := seat.Client.Describe(limited, request)
	// Other refusals, of the server's credential for one, are not about the caller.
	if err == nil || contracts.IsAny(err, contracts.InvalidSource, contracts.LimitExceeded, contracts.ReferenceMismatch) {
		return signature, err
	}
	if ctx.Err() == nil {
		f.Suspect(seat.Executor, err)
	}
	return signature, cmp.Or(ctx.Err(), contracts.NoExecutor.Retryf("the executor did not answer"))
}
