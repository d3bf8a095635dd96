// Package placement keeps the executors that operators register, watches
// their health, and chooses one for each piece of work.
package placement

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/qilbee/service/restore"
	"github.com/qilbee-tools/platform/storage"
)

// Service is one server's view of the executors. It is safe for concurrent use.
type Service struct {
	gate    access.Gate
	store   storage.Store
	records executorstore.Store
	secrets storage.Secrets
	connect executor.Connector
	hold    time.Duration
	log     *slog.Logger
	wake    chan struct{}
	// id names this server to the executors.
	id string
	// diagnosing keeps the probes from halting anything.
	diagnosing bool

	mu            sync.Mutex
	members       map[string]*member
	latestRestore storage.Row[restore.Restore]
	// listed is when the last reading of those began, and invalidated when that was last found not to hold.
	listed, invalidated time.Time
	// recheckSince is when the database was last read after a gap, in which it may have been restored.
	recheckSince time.Time
	// identity is the database's, and identities are all that it has had while this server ran.
	identity   string
	identities map[string]bool
	// turns counts the slots that have been given.
	turns int64
}

// member is an executor as it was when last probed.
type member struct {
	// probing is held throughout a probe. The rest is guarded by the service's mu.
	probing sync.Mutex

	record executorstore.Record
	// damage is set while its record cannot be read.
	damage error
	// When its last probe began, the last that it answered, and the last that compared its journal's entries.
	probed, answered, compared time.Time
	link                       link
	info                       executor.Info
	// fault is why it is not healthy, or nil.
	fault error
	// faultSince is when it last stopped being healthy, or was first found not to be.
	faultSince time.Time
	// busy counts the slots that this server holds on it, and turn is the last that it was given.
	busy int
	turn int64
}

func (m *member) inService() bool {
	return m.damage == nil && m.record.State != contracts.ExecutorRetired
}

// takes reports whether it gets the work that is for executors in a state. One that is stopping counts
// as draining only while it has calls: after those it starts no more, and without FeatureDrain none at all.
func (m *member) takes(state contracts.ExecutorState) bool {
	if errors.Is(m.fault, errStopping) {
		return state == contracts.ExecutorDraining && m.busy+m.info.Held > 0 &&
			slices.Contains(m.info.Features, executor.FeatureDrain)
	}
	return m.fault == nil && m.record.State == state
}

// DefaultHold is how long credentials in memory keep serving new calls while
// they cannot be read again.
const DefaultHold = 15 * time.Minute

// New returns a service that knows of no executor until it is Run. A zero hold is DefaultHold.
func New(gate access.Gate, secrets storage.Secrets, connect executor.Connector, hold time.Duration) *Service {
	return &Service{
		gate: gate, store: gate.Store, log: gate.Log, secrets: secrets, connect: connect,
		hold: cmp.Or(hold, DefaultHold), wake: make(chan struct{}, 1),
		records: executorstore.Store{Store: gate.Store}, id: rand.Text(),
		members: map[string]*member{}, identities: map[string]bool{},
	}
}

// Slot is room for one operation on one executor.
type Slot struct {
	invocation.Placement
	Client executor.Executor
	// Release gives the slot back. It may be called more than once.
	Release func()
}

// Acquire takes a slot on the least busy healthy executor that meets a need,
// and takes equals in turn. Its refusals are safe to retry (I9).
func (s *Service) Acquire(ctx context.Context, need executor.Need) (Slot, error) {
	if err := s.gate.CheckIsolation(ctx, need.Tenant, need.Profile.Runtime); err != nil {
		return Slot{}, err
	}
	if !need.Child {
		return s.acquireOrRefresh(ctx, need, contracts.ExecutorActive)
	}
	if slot, err := s.acquire(need, contracts.ExecutorActive); err == nil {
		return slot, nil
	}
	return s.acquireOrRefresh(ctx, need, contracts.ExecutorDraining)
}

// CheckAvailable returns the refusal, if any, that Acquire would give now.
func (s *Service) CheckAvailable(ctx context.Context, profile contracts.ProfileSpec) error {
	slot, err := s.Acquire(ctx, executor.Need{Profile: profile})
	if err == nil {
		slot.Release()
	}
	return err
}

// LacksRuntime reports whether no executor in service has a profile's runtime, or a tenant
// may not use it, so that waiting would not help. The tenant may be empty.
func (s *Service) LacksRuntime(ctx context.Context, tenant string, profile contracts.ProfileSpec) bool {
	return errors.Is(s.gate.CheckIsolation(ctx, tenant, profile.Runtime), contracts.NoExecutor) ||
		errors.As(s.CheckAvailable(ctx, profile), new(noRuntimeError))
}

// noRuntimeError marks the refusal for a runtime that no executor in service has.
type noRuntimeError struct{ error }

func (e noRuntimeError) Unwrap() error { return e.error }

// acquireOrRefresh reads the executors again before it gives a refusal on which callers give up.
// One may just have been registered at another server, or this database confirmed.
func (s *Service) acquireOrRefresh(
	ctx context.Context,
	need executor.Need,
	state contracts.ExecutorState,
) (Slot, error) {
	slot, err := s.acquire(need, state)
	if err == nil || (!errors.As(err, new(noRuntimeError)) && !errors.Is(err, restore.ErrCopy)) {
		return slot, err
	}
	if _, err := s.readRecords(ctx); err != nil {
		return Slot{}, err
	}
	return s.acquire(need, state)
}

func (s *Service) acquire(need executor.Need, state contracts.ExecutorState) (Slot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.current() {
		return Slot{}, errNoView
	}
	var best *member
	full := false
	for _, m := range s.members {
		switch {
		case !m.takes(state) || s.servesAnother(m.record) || !need.MetBy(m.info):
		case !m.record.Offers(need.Profile.Runtime): // an operator has yet to register it with this one
		case m.busy >= m.info.Capacity && !need.Child:
			full = true
		case best == nil || cmp.Or(cmp.Compare(m.busy, best.busy), cmp.Compare(m.turn, best.turn)) < 0:
			best = m
		}
	}
	if best == nil && full {
		return Slot{}, contracts.Overloaded.Retryf("every executor for this profile is full")
	}
	if best == nil {
		return Slot{}, s.whyNoExecutor(need)
	}
	s.turns++
	best.busy, best.turn = best.busy+1, s.turns
	return Slot{
		Placement: invocation.Placement{
			Executor: best.record.Name, PublicKey: best.record.PublicKey, Epoch: best.info.Epoch,
		},
		Client: best.link.client,
		Release: sync.OnceFunc(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			best.busy--
		}),
	}, nil
}

// whyNoExecutor is the refusal when no executor can take a profile. It tells an executor
// that is away, which is worth a wait, from a runtime that none has. It needs s.mu.
func (s *Service) whyNoExecutor(need executor.Need) error {
	runtime := need.Profile.Runtime.String()
	expected, copied, lacked, why := false, false, "", ""
	for _, m := range s.members {
		switch {
		case !m.record.Offers(need.Profile.Runtime) || !m.inService() || m.record.Expired(time.Now()):
		case s.servesAnother(m.record):
			copied = true
		case m.fault == nil && m.info.Supports(need.Profile) && !need.MetBy(m.info):
			lacked = need.LackedBy(m.info)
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
		return restore.ErrCopy
	case lacked != "":
		return &contracts.Error{
			Code: contracts.NoExecutor, RetryAfter: time.Minute,
			Message: "no executor of " + runtime + " " + lacked,
		}
	}
	return noRuntimeError{&contracts.Error{
		Code: contracts.NoExecutor, RetryAfter: time.Minute,
		Message: "no registered executor has this profile's runtime, " + runtime + ": the tool runs again once " +
			"a move has taken it to a current profile. If the move left it behind, ship the tool again",
	}}
}

// Client returns an executor by name, healthy or not, for asking about work that it
// was given. While this database may be a copy, the client only reads.
func (s *Service) Client(ctx context.Context, name string) (executor.Executor, error) {
	client, err := s.Reader(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.guard(name, client), nil
}

// Reader is Client with all of the executor's features, for a caller that changes nothing there.
func (s *Service) Reader(ctx context.Context, name string) (executor.Executor, error) {
	s.mu.Lock()
	var client executor.Executor
	if m := s.members[name]; m != nil && m.inService() {
		client = m.link.client
	}
	s.mu.Unlock()
	if client != nil {
		return client, nil
	}
	row, err := s.records.Find(ctx, name)
	if err != nil || row.Value.State == contracts.ExecutorRetired {
		return nil, cmp.Or(err, ErrRetired)
	}
	return s.dial(ctx, row.Value.Executor)
}
