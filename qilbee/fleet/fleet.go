// Package fleet keeps the profiles and the executors that operators register,
// watches the executors' health, and chooses one for each piece of work.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	hold    time.Duration
	log     *slog.Logger
	wake    chan struct{}
	ledger  Ledger

	mu      sync.Mutex
	members map[string]*member
	restore storage.Row[Restore]
	// listed is when the last reading of those began, and lost when sight of the database was last lost.
	listed, lost time.Time
	// doubted is when the database was last seen after a gap, in which it may have been restored.
	doubted time.Time
	// identity is the database's, and identities are all that it has had while this server ran.
	identity   string
	identities map[string]bool
	// turns counts the seats that have been given.
	turns int64
}

// member is an executor as it was when last probed.
type member struct {
	// probing is held throughout a probe. The rest is guarded by the fleet's mu.
	probing sync.Mutex

	record registration
	// damage is set while its record cannot be read.
	damage error
	// probed is when its last probe began, and surveyed the last that looked through its journal.
	probed, surveyed time.Time
	link             link
	info             executor.Info
	// fault is why it is not healthy, or nil.
	fault error
	// busy counts the seats that this server holds on it, and turn is the last that it was given.
	busy int
	turn int64
}

func (m *member) inService() bool {
	return m.damage == nil && m.record.State != contracts.ExecutorRetired
}

// DefaultHold is how long credentials in memory keep serving new calls while
// they cannot be read again.
const DefaultHold = 15 * time.Minute

// New returns a fleet that knows of no executor until it is Run. A zero hold is DefaultHold.
func New(gate access.Gate, secrets storage.Secrets, connect Connector, hold time.Duration) *Fleet {
	return &Fleet{
		gate:       gate,
		store:      gate.Store,
		secrets:    secrets,
		connect:    connect,
		hold:       cmp.Or(hold, DefaultHold),
		log:        gate.Log,
		wake:       make(chan struct{}, 1),
		members:    map[string]*member{},
		identities: map[string]bool{},
	}
}

// Seat is room for one operation on one executor.
type Seat struct {
	invocation.Placement
	Client executor.Executor
	// Release gives the seat back. It may be called more than once.
	Release func()
}

// Seat chooses the least busy healthy executor that can honour a profile, and
// takes equals in turn. Its refusals are safe to retry (I9).
func (f *Fleet) Seat(ctx context.Context, profile contracts.ProfileSpec) (Seat, error) {
	return f.afresh(ctx, func() (Seat, error) { return f.seat(profile, contracts.ExecutorActive, false) })
}

// SeatChild is Seat for a call that a composite waits for. It takes a full
// executor too, and failing that a draining one, since the waiting parents may be all that it holds.
func (f *Fleet) SeatChild(ctx context.Context, profile contracts.ProfileSpec) (Seat, error) {
	if seat, err := f.seat(profile, contracts.ExecutorActive, true); err == nil {
		return seat, nil
	}
	return f.afresh(ctx, func() (Seat, error) { return f.seat(profile, contracts.ExecutorDraining, true) })
}

// afresh reads the executors again before it gives an answer on which callers give up.
// One may just have been registered at another server, or this database confirmed.
func (f *Fleet) afresh(ctx context.Context, find func() (Seat, error)) (Seat, error) {
	seat, err := find()
	if !lacksRuntime(err) && !errors.Is(err, errCopy) {
		return seat, err
	}
	if _, err := f.list(ctx); err != nil {
		return Seat{}, err
	}
	return find()
}

func (f *Fleet) seat(profile contracts.ProfileSpec, state contracts.ExecutorState, evenIfFull bool) (Seat, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.current() {
		return Seat{}, contracts.NoExecutor.Retryf("this server has no current view of the executors")
	}
	var best *member
	refusal := f.lack(profile)
	for _, m := range f.members {
		switch {
		case m.fault != nil || m.record.State != state || f.servesAnother(m.record) || !m.info.Supports(profile):
		case m.busy >= m.info.Capacity && !evenIfFull:
			refusal = contracts.Overloaded.Retryf("every executor for this profile is full")
		case best == nil || cmp.Or(cmp.Compare(m.busy, best.busy), cmp.Compare(m.turn, best.turn)) < 0:
			best = m
		}
	}
	if best == nil {
		return Seat{}, refusal
	}
	f.turns++
	best.busy, best.turn = best.busy+1, f.turns
	return Seat{
		Placement: invocation.Placement{
			Executor:  best.record.Name,
			PublicKey: best.record.PublicKey,
			Epoch:     best.info.Epoch,
		},
		Client: best.link.client,
		Release: sync.OnceFunc(func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			best.busy--
		}),
	}, nil
}

// hopeless is the wait that goes with a runtime which no executor has.
const hopeless = time.Minute

func lacksRuntime(err error) bool {
	refusal, ok := errors.AsType[*contracts.Error](err)
	return ok && refusal.Code == contracts.NoExecutor && refusal.RetryAfter == hopeless
}

// lack is the refusal when no executor can take a profile. It tells an executor
// that is away, which is worth a wait, from a runtime that none has. It needs f.mu.
func (f *Fleet) lack(profile contracts.ProfileSpec) error {
	runtime := fmt.Sprintf("%s (%s)", profile.Runtime.Name, profile.Runtime.Digest.Short())
	expected, copied, why := false, false, ""
	for _, m := range f.members {
		switch {
		case m.record.Runtime != profile.Runtime || !m.inService():
		case f.servesAnother(m.record):
			copied = true
		case m.info.Obstacle != "":
			expected, why = true, fmt.Sprintf("; one says %.200q", m.info.Obstacle)
		default:
			expected = true
		}
	}
	switch {
	case expected:
		return contracts.NoExecutor.Retryf("no executor that can run this profile, on %s, is available%s", runtime, why)
	case copied:
		return errCopy
	}
	return &contracts.Error{
		Code:       contracts.NoExecutor,
		RetryAfter: hopeless,
		Message:    "no registered executor has this profile's runtime, " + runtime + ": the tool runs again once a move has taken it to a current profile. If the move left it behind, ship the tool again",
	}
}

// Reach returns an executor by name, healthy or not, for asking about work that it
// was given. While this database may be a copy, the client only reads.
func (f *Fleet) Reach(ctx context.Context, name string) (executor.Executor, error) {
	client, err := f.reach(ctx, name)
	if err != nil {
		return nil, err
	}
	return f.guard(name, client), nil
}

func (f *Fleet) reach(ctx context.Context, name string) (executor.Executor, error) {
	f.mu.Lock()
	var client executor.Executor
	if m := f.members[name]; m != nil && m.inService() {
		client = m.link.client
	}
	f.mu.Unlock()
	if client != nil {
		return client, nil
	}
	row, err := f.find(ctx, name)
	if err != nil || row.Value.State == contracts.ExecutorRetired {
		return nil, cmp.Or(err, ErrRetired)
	}
	return f.dial(ctx, row.Value.Executor)
}

// Describe has an executor of the request's profile load a source.
func (f *Fleet) Describe(ctx context.Context, request executor.DescribeRequest) (executor.Description, error) {
	seat, err := f.Seat(ctx, request.Profile)
	if err != nil {
		return executor.Description{}, err
	}
	defer seat.Release()
	const allowance = 15 * time.Minute // for its queue, and the 12 that it allows for getting packages
	limited, cancel := context.WithTimeout(ctx, request.Profile.Limits.Wall()+allowance)
	defer cancel()
	described, err := seat.Client.Describe(limited, request)
	// Other refusals, of the server's credential for one, are not about the caller.
	if err == nil || contracts.IsAny(err, contracts.InvalidSource, contracts.LimitExceeded,
		contracts.ReferenceMismatch, contracts.PackagesUnavailable, contracts.Overloaded) {
		return described, err
	}
	if ctx.Err() == nil {
		f.Suspect(seat.Executor, err)
	}
	return described, cmp.Or(ctx.Err(), contracts.NoExecutor.Retryf("the executor did not answer"))
}
