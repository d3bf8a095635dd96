package trials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

// probe is what was last found of a scope's host.
type probe struct {
	Made bool `json:"made,omitzero"`
	// Fault, unless empty, is why no attempt may start.
	Fault string `json:"fault,omitzero"`
	// Mismatch is whether the host answered, and is not the registered one.
	Mismatch bool `json:"mismatch,omitzero"`
	// Reported is what the executor last said that it was. A probe that fails leaves it as it is.
	Reported      *learning.Identity `json:"reported,omitzero"`
	observerFault error
}

var errOtherObserver = errors.New("the observer is not the registered one")

// probe checks the observer and, if asked, the executor.
func (s *scope) probe(ctx context.Context, executor bool) probe {
	p := probe{Made: executor, observerFault: s.checkObserver(ctx)}
	fault := p.observerFault
	if p.Mismatch = errors.Is(fault, errOtherObserver); executor {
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
	return p
}

// latest is the probe that stands: the one that passes have stored, unless they make none.
func (s *scope) latest(stored probe) probe {
	if stored.Made && s.Enabled && s.config.Automatic && (s.Automation.Trials || s.Automation.Reviews) {
		return stored
	}
	found := s.atStart
	found.Reported = cmp.Or(found.Reported, stored.Reported)
	return found
}

// checkObserver authenticates the observer afresh, at its host and here.
func (s *scope) checkObserver(ctx context.Context) error {
	if err := s.checkAuthority(ctx); err != nil {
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

func (s *scope) checkAuthority(ctx context.Context) error {
	holder, err := access.Directory{Gate: s.gate}.Holder(ctx, s.Tenant, s.ObserverKey)
	if err == nil &&
		(holder.Subject != s.Registration.Observer.PrincipalID || !holder.Can(contracts.CanObserve) || !holder.Reaches(s.Scope)) {
		err = contracts.Forbidden.Errorf(
			"it must have the observer's principal as its subject, and observe in this scope",
		)
	}
	return contracts.Wrap(err, "the observer's key "+s.ObserverKey)
}

func callback[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call(ctx)
}
