// Package trials is the learning runtime: it runs paired trials of procedures on
// trusted business hosts, and reviews, archives and revokes. The rules are in
// packages learning and decision. It recommends, and never publishes.
package trials

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/storage"
)

const (
	registrations storage.Table[registered] = "learning_registration"
	// identities says which scope has each registration's ID, across tenants.
	identities storage.Table[contracts.Namespace] = "learning_identity"
	// desks has one row for each scope, whose lease is the right to make a pass.
	desks storage.Table[desk] = "learning_desk"

	// A job's records are keyed by its slot, and slots finds that by its ID.
	slots       storage.Table[int]                       = "learning_slot"
	jobs        storage.Table[learning.Job]              = "learning_job"
	enrollments storage.Table[learning.Enrollment]       = "learning_enrollment"
	attempts    storage.Table[contracts.LearningAttempt] = "learning_attempt"
	// A receipt has a rank while its safety signal is pending.
	receipts  storage.Table[contracts.LearningReceipt] = "learning_receipt"
	journals  storage.Table[learning.Journal]          = "learning_journal"
	snapshots storage.Table[sealed]                    = "learning_snapshot"

	// A revision's record has a rank once it has a schedule, and its alarm counts its pending signals.
	records storage.Table[learning.Record] = "learning_standing"
	alarms  storage.Table[int]             = "learning_alarm"
)

type registered struct {
	// In is repeated here so that a record copied into another scope is noticed.
	In           contracts.Namespace   `json:"in"`
	Instance     digest.Digest         `json:"instance"`
	Registration learning.Registration `json:"registration"`
}

// Config is what a host gives the runtime.
type Config struct {
	// Automatic is the host-wide switch. Without it, nothing is scheduled in any scope.
	Automatic bool
	Scopes    []Bindings
	// Interval is the pause after a pass that found nothing to do: 2 seconds unless set.
	Interval time.Duration
}

// Runtime is safe for concurrent use, and any number may share a store.
type Runtime struct {
	gate   access.Gate
	store  storage.Store
	config Config
	scopes map[contracts.Namespace]*scope
}

// scope is one scope's bindings, as they are installed on this server.
type scope struct {
	Bindings
	*Runtime
	// instance is empty until the scope is registered.
	instance digest.Digest
	// atStart is the first probe, which stands until a pass has made one.
	atStart probe
}

// New registers each scope, and probes its host. It fails on bindings that are
// wrong or are not the registered ones. A host that is away only makes its scope not ready.
func New(ctx context.Context, gate access.Gate, config Config) (*Runtime, error) {
	config.Interval = cmp.Or(config.Interval, 2*time.Second)
	r := &Runtime{gate: gate, store: gate.Store, config: config, scopes: map[contracts.Namespace]*scope{}}
	for _, bindings := range config.Scopes {
		s := &scope{Bindings: bindings.withDefaults(), Runtime: r}
		err := bindings.Check()
		if err == nil && r.scopes[s.Namespace] != nil {
			err = errors.New("it is configured twice")
		}
		if err == nil {
			err = s.install(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("learning in scope %s of tenant %s: %w", s.Scope, s.Tenant, err)
		}
		r.scopes[s.Namespace] = s
	}
	var probes sync.WaitGroup
	for _, s := range r.scopes {
		probes.Go(func() {
			if s.atStart = s.probe(ctx, true); s.atStart.Fault != "" && s.instance != "" {
				gate.Log.WarnContext(
					ctx, "learning is not ready", "tenant", s.Tenant, "scope", s.Scope, "cause", s.atStart.Fault,
				)
			}
		})
	}
	probes.Wait()
	return r, nil
}

func (s *scope) install(ctx context.Context) error {
	// A mistyped tenant would take the registration's ID for good.
	if err := (access.Directory{Gate: s.gate}).CheckTenant(ctx, s.Tenant); err != nil {
		return err
	}
	err := storage.Transact(ctx, s.store, func(tx *storage.Tx) error { return s.register(ctx, tx) })
	if err != nil || !s.Bootstrap || s.instance == "" {
		return err
	}
	return access.Directory{Gate: s.gate}.Provision(ctx, s.Tenant, s.ObserverKey, contracts.Grant{
		Subject:      s.Registration.Observer.PrincipalID,
		Scopes:       []string{s.Scope},
		Capabilities: []contracts.Capability{contracts.CanObserve},
	})
}

// register waits for an approved calibration, since approving one changes the registration, which can never change.
func (s *scope) register(ctx context.Context, tx *storage.Tx) error {
	stored, errStored := registrations.Get(ctx, s.store, s.Namespace, "")
	owner, errOwner := identities.Get(
		ctx, s.store, contracts.Namespace{}, digest.Bytes([]byte(s.Registration.ID)).Hex(),
	)
	wanted, errDigest := learning.Digest(s.Registration)
	switch err := cmp.Or(errStored, errOwner, errDigest); {
	case err != nil:
		return err
	case (owner.Exists() && owner.Value != s.Namespace) || (stored.Exists() && stored.Value.In != s.Namespace):
		return errors.New("its registration belongs to another scope, and an identity cannot be copied")
	case stored.Exists() && !learning.Digests(stored.Value.Registration, wanted):
		return errors.New(
			"it is registered on other terms, which cannot be changed: use a new scope and registration_id",
		)
	case !stored.Exists() && s.approved():
		stored.Value, owner.Value = registered{
			s.Namespace,
			digest.Bytes([]byte(rand.Text())),
			s.Registration,
		}, s.Namespace
		stored.Put(tx)
		owner.Put(tx)
		desks.New(s.Namespace, "", desk{}).Put(tx)
		s.audit(
			tx, "learning.register", s.Registration.ID,
			map[string]string{"registration": string(wanted), "reviewed_by": s.Calibration.ReviewedBy},
		)
	}
	s.instance = stored.Value.Instance
	return nil
}

func (s *scope) audit(tx *storage.Tx, action, target string, detail map[string]string) {
	access.Permit{
		In:     s.Namespace,
		Caller: contracts.Principal{Grant: contracts.Grant{Subject: "_learning"}},
		Action: action,
	}.Audit(tx, target, detail)
}

// Run makes passes until ctx ends. That cancels their callbacks, and Run returns once they have stored what they know.
func (r *Runtime) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, s := range r.scopes {
		if r.config.Automatic && s.instance != "" && s.Automation != (contracts.Automation{}) {
			running.Go(func() { s.run(ctx) })
		}
	}
	running.Wait()
}

func (s *scope) run(ctx context.Context) {
	for ctx.Err() == nil {
		done, err := s.Pass(ctx, s.Namespace)
		if err != nil && ctx.Err() == nil && !errors.Is(err, ErrBusy) {
			s.gate.Log.WarnContext(
				ctx, "a learning pass failed, and will be made again", "tenant", s.Tenant, "scope", s.Scope, "error",
				err,
			)
		}
		if err != nil ||
			done.Enrolled+done.Driven+done.Observed+done.Settled+done.Archived+done.ReviewsEnrolled+done.SafetyResolved == 0 {
			select {
			case <-time.After(s.config.Interval):
			case <-ctx.Done():
			}
		}
	}
}

func slotID(slot int) string { return fmt.Sprintf("%07d", slot) }

func attemptID(slot, number int) string { return fmt.Sprintf("%s/%04d", slotID(slot), number) }

func receiptID(slot int, r contracts.LearningReceipt) string {
	return attemptID(slot, r.Attempt) + "/" + r.Journal.Hex()
}

func recordID(procedure string, revision digest.Digest) string {
	return procedure + "/" + revision.Hex()
}
