package trials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// pageSize bounds what one pass does of archival, reviews and safety.
	pageSize = 8
	// writeAllowance is the part of a lease's term that is not for callbacks.
	writeAllowance = 5 * time.Second
)

// ErrBusy means that another pass owns the scope.
var ErrBusy = errors.New("another pass owns the scope")

// desk is the scheduler's memory of one scope.
type desk struct {
	// Fence counts the passes, and Refs the references that they have given out.
	Fence uint64 `json:"fence"`
	Refs  int    `json:"refs"`
	// Hot are the slots of the jobs that are not archived, of the Retained that there have been.
	Hot      []int `json:"hot"`
	Retained int   `json:"retained"`

	// After is the last event that the source enrolled. The cursors make each kind of work take turns.
	After         *string `json:"after"`
	ObserveCursor int     `json:"observe_cursor"`
	ArchiveCursor int     `json:"archive_cursor"`
	ReviewCursor  string  `json:"review_cursor"`

	Probe    probe                   `json:"probe"`
	LastPass *contracts.LearningPass `json:"last_pass"`
}

// pass is one bounded round of a scope's work. It is the only writer of the
// scope's jobs and records, and each of its commits is fenced by its lease.
type pass struct {
	*scope
	lease *lease.Lease[desk]
	// until is when the lease ends, by this server's clock.
	until time.Time
	found probe
	done  contracts.LearningPass
}

// Pass makes one pass over a scope now, within the scope's switches, and says what it did.
// Run calls it, and so may a host that keeps its own schedule.
func (r *Runtime) Pass(ctx context.Context, in contracts.Namespace) (contracts.LearningPass, error) {
	s := r.scopes[in]
	if s == nil || s.instance == "" {
		return contracts.LearningPass{}, contracts.NotFound.Errorf(
			"scope %s is not registered for learning on this server", in.Scope,
		)
	}
	p := &pass{scope: s}
	if err := p.begin(ctx); err != nil {
		return p.done, err
	}
	trying := s.Automation.Trials || s.Automation.Reviews
	if p.found = s.probe(ctx, trying && s.Enabled); p.found.Made && ctx.Err() == nil {
		p.found.Reported = cmp.Or(p.found.Reported, p.desk().Probe.Reported, s.atStart.Reported)
		p.desk().Probe = p.found
	}
	p.blockIf(p.found.observerFault != nil, "learning_observer_authentication_unavailable")
	p.blockIf(p.found.Made && p.found.Fault != "", "automatic_learning_readiness_unavailable")
	p.blockIf(!s.Enabled, "learning_registration_disabled")
	p.blockIf(!s.Automation.Trials, "automatic_trials_disabled")

	for _, step := range []func(context.Context) error{p.resolveSignals, p.drive, p.observe, p.archive, p.enroll} {
		if ctx.Err() != nil {
			break
		}
		if err := step(ctx); err != nil {
			p.abandon(ctx)
			return p.done, err
		}
	}
	return p.finish(ctx)
}

func (p *pass) term() time.Duration { return 2*p.CallbackTimeout + writeAllowance }

func (p *pass) desk() *desk { return &p.lease.Row.Value }

func (p *pass) begin(ctx context.Context) error {
	row, errRow := desks.Find(ctx, p.store, p.Namespace, "")
	now, errNow := storage.Now(ctx, p.store)
	if err := cmp.Or(errRow, errNow); err != nil {
		return err
	}
	if now.Before(row.Due) {
		return ErrBusy
	}
	row.Value.Fence++
	p.done.StartedAtMS, p.until = now.UnixMilli(), time.Now().Add(p.term())
	var err error
	if p.lease, err = lease.Claim(ctx, p.store, row, p.term()); errors.Is(err, storage.ErrConflict) {
		return ErrBusy
	}
	return err
}

// commit stores what stage adds, with the desk, and renews the lease. It goes on
// during a shutdown, so that what a callback has shown is not lost.
func (p *pass) commit(ctx context.Context, stage func(tx *storage.Tx) error) error {
	renewed := time.Now().Add(p.term())
	err := p.lease.Commit(context.WithoutCancel(ctx), stage)
	if err == nil {
		p.until = renewed
	}
	return err
}

func (p *pass) finish(ctx context.Context) (contracts.LearningPass, error) {
	ctx = context.WithoutCancel(ctx)
	now, err := storage.Now(ctx, p.store)
	slices.Sort(p.done.Blocked)
	p.done.FinishedAtMS, p.done.Blocked = now.UnixMilli(), slices.Compact(p.done.Blocked)
	p.desk().LastPass = &p.done
	return p.done, cmp.Or(err, p.lease.Postpone(ctx, 0))
}

// abandon lets the next pass start at once, if the desk is still this one's. What
// a failed commit had changed of it in memory is dropped.
func (p *pass) abandon(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	if row, err := desks.Find(ctx, p.store, p.Namespace, ""); err == nil && row.Value.Fence == p.desk().Fence {
		_, _ = lease.Claim(ctx, p.store, row, 0)
	}
}

func (p *pass) blockIf(blocked bool, code string) {
	if blocked {
		p.done.Blocked = append(p.done.Blocked, code)
	}
}

// block notes why some work could not be done. The cause is logged when the code is new.
func (p *pass) block(ctx context.Context, code string, cause error) {
	if last := p.desk().LastPass; ctx.Err() == nil && (last == nil || !slices.Contains(last.Blocked, code)) {
		p.gate.Log.WarnContext(
			ctx, "learning is blocked", "tenant", p.Tenant, "scope", p.Scope, "code", code, "cause",
			fmt.Sprintf("%.500v", cause),
		)
	}
	p.blockIf(true, code)
}

// ref gives out a reference, in the shape that hosts of the protocol are used to.
func (p *pass) ref(kind string) string {
	p.desk().Refs++
	return fmt.Sprintf("%s-%d", kind, p.desk().Refs)
}

// hot loads the working set, starting after a slot and going round.
func (p *pass) hot(ctx context.Context, after int) ([]storage.Row[learning.Job], error) {
	split, _ := slices.BinarySearch(p.desk().Hot, after+1)
	return p.load(ctx, p.Namespace, slices.Concat(p.desk().Hot[split:], p.desk().Hot[:split]))
}

// active finds the one job that has not ended. If there is none, the row does not Exist.
func (p *pass) active(ctx context.Context) (storage.Row[learning.Job], error) {
	hot := p.desk().Hot
	if len(hot) == 0 {
		return storage.Row[learning.Job]{}, nil
	}
	newest, err := jobs.Find(ctx, p.store, p.Namespace, slotID(hot[len(hot)-1]))
	if err != nil || newest.Value.Stage.Terminal() {
		return storage.Row[learning.Job]{}, err
	}
	return newest, nil
}
