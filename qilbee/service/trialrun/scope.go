// Package trialrun is the learning runtime's scheduler. For each scope it enrolls
// jobs, sends their attempts, collects the journals, and settles and archives the jobs.
package trialrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/trialstore"
	"github.com/qilbee-tools/platform/storage"
)

// Scope is one scope's bindings, as they are installed on this server.
type Scope struct {
	learning.Bindings
	gate      access.Gate
	store     trialstore.Store
	automatic bool
	// instance is empty until the scope is registered.
	instance digest.Digest
	atStart  trialstore.Probe
}

// Install registers bindings that have passed their Check. automatic is the host-wide switch.
func Install(ctx context.Context, gate access.Gate, b learning.Bindings, automatic bool) (*Scope, error) {
	keys, store := access.Directory{Gate: gate}, trialstore.Store{DB: gate.Store, In: b.Namespace}
	s := &Scope{Bindings: b.WithDefaults(), gate: gate, store: store, automatic: automatic}
	// A mistyped tenant would take the registration's ID for good.
	if err := keys.CheckTenant(ctx, s.Tenant); err != nil {
		return nil, err
	}
	// A deleted tenant that is still configured must not keep the server from starting.
	if standing, err := gate.Standing(ctx, s.Tenant); err != nil || standing.Gone() {
		return s, err
	}
	err := storage.Transact(ctx, gate.Store, func(tx *storage.Tx) (err error) {
		s.instance, err = store.Register(ctx, tx, b)
		return err
	})
	if err != nil || !s.Bootstrap || !s.Registered() {
		return s, err
	}
	return s, keys.Provision(ctx, s.Tenant, s.ObserverKey, contracts.Grant{
		Subject:      s.Registration.Observer.PrincipalID,
		Scopes:       []string{s.Scope},
		Capabilities: []contracts.Capability{contracts.CanObserve},
	})
}

// Registered is false until the scope has an approved calibration.
func (s *Scope) Registered() bool { return s.instance != "" }

func (s *Scope) runsTrials() bool { return s.Enabled && (s.Automation.Trials || s.Automation.Reviews) }

func (s *Scope) warn(ctx context.Context, message string, args ...any) {
	s.gate.Log.WarnContext(ctx, message, append([]any{"tenant", s.Tenant, "scope", s.Scope}, args...)...)
}

var errOtherObserver = errors.New("the observer is not the registered one")

// ProbeAtStart checks the host once, before the scope is used.
func (s *Scope) ProbeAtStart(ctx context.Context) {
	s.atStart, _ = s.probe(ctx, true)
	if s.atStart.Fault != "" && s.Registered() {
		s.warn(ctx, "learning is not ready", "cause", s.atStart.Fault)
	}
}

// probe checks the observer and, if asked, the executor.
func (s *Scope) probe(ctx context.Context, executor bool) (p trialstore.Probe, observerFault error) {
	observerFault = s.checkObserver(ctx)
	fault := observerFault
	p.Made, p.Mismatch = executor, errors.Is(fault, errOtherObserver)
	if executor {
		capabilities, err := callback(ctx, s.CallbackTimeout, s.Executor.Preflight)
		if err == nil {
			err = capabilities.Check(s.Registration, s.Identity)
			p.Mismatch, p.Reported = p.Mismatch || err != nil, &capabilities.Identity
		}
		if err != nil {
			fault = fmt.Errorf("the executor: %w", err)
		}
	}
	if fault != nil {
		p.Fault = fmt.Sprintf("%.500v", fault)
	}
	return p, observerFault
}

// LatestProbe is the probe that the scheduler stored or, if it makes none, the one from the start.
func (s *Scope) LatestProbe(stored trialstore.Probe) trialstore.Probe {
	if stored.Made && s.automatic && s.runsTrials() {
		return stored
	}
	found := s.atStart
	found.Reported = cmp.Or(found.Reported, stored.Reported)
	return found
}

// checkObserver checks the observer's key here, and its identity at its host.
func (s *Scope) checkObserver(ctx context.Context) error {
	if err := s.CheckObserverKey(ctx); err != nil {
		return err
	}
	control, err := callback(ctx, s.CallbackTimeout, s.Observer.Identity)
	if err != nil {
		return fmt.Errorf("the observer: %w", err)
	}
	if control != s.Registration.Observer {
		return errOtherObserver
	}
	return nil
}

// CheckObserverKey refuses an observer whose key is missing, revoked or without observe.
func (s *Scope) CheckObserverKey(ctx context.Context) error {
	holder, err := access.Directory{Gate: s.gate}.Holder(ctx, s.Tenant, s.ObserverKey)
	if err == nil &&
		(holder.Subject != s.Registration.Observer.PrincipalID || !holder.Can(contracts.CanObserve) || !holder.Reaches(s.Scope)) {
		err = contracts.Forbidden.Errorf(
			"it must have the observer's principal as its subject, and observe in this scope",
		)
	}
	return contracts.Wrap(err, "the observer's key "+s.ObserverKey)
}

// Review works out whether a review is due now, so that a recommendation expires even if no scheduler runs.
// s is nil on a server that has no bindings for the scope.
func Review(
	ctx context.Context, store trialstore.Store, s *Scope, record learning.Record, stored trialstore.Probe,
) (none contracts.LearningReview, err error) {
	c := learning.Circumstances{Executor: stored.Reported}
	if c.Now, err = storage.Now(ctx, store.DB); err != nil {
		return none, err
	}
	signals, err := store.SignalCount(ctx, record.Revision)
	if err != nil {
		return none, err
	}
	tool, err := registry.Catalog{Store: store.DB}.Tool(ctx, store.In, record.Procedure)
	c.Withdrawn, c.Signalled = tool.Value.Revocation(record.Revision) != nil, signals.Value > 0
	if s != nil {
		c.Executor, c.Unobserved = cmp.Or(s.LatestProbe(stored).Reported, &s.Identity), s.CheckObserverKey(ctx) != nil
	}
	return record.Review(c), err
}

// ask is callback for a call that takes a message.
func ask[M, T any](ctx context.Context, limit time.Duration, call func(context.Context, M) (T, error), m M) (T, error) {
	return callback(ctx, limit, func(ctx context.Context) (T, error) { return call(ctx, m) })
}

func callback[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call(ctx)
}
