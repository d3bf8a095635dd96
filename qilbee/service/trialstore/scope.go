package trialstore

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/storage"
)

type registered struct {
	// In is repeated here so that a record copied into another scope is noticed.
	In           contracts.Namespace   `json:"in"`
	Instance     digest.Digest         `json:"instance"`
	Registration learning.Registration `json:"registration"`
}

// State is what the scheduler remembers of a scope between passes.
type State struct {
	// Fence counts the passes, and Refs the references that they have given out.
	Fence uint64 `json:"fence"`
	Refs  int    `json:"refs"`
	// Hot has the slots of the jobs that are not archived. Retained counts all jobs.
	Hot      []int `json:"hot"`
	Retained int   `json:"retained"`

	// After is the last event that the source enrolled. The cursors give each job and review its turn.
	After         *string `json:"after"`
	ObserveCursor int     `json:"observe_cursor"`
	ArchiveCursor int     `json:"archive_cursor"`
	ReviewCursor  string  `json:"review_cursor"`

	Probe    Probe                   `json:"probe"`
	LastPass *contracts.LearningPass `json:"last_pass"`
}

// Probe is the result of checking a scope's host.
type Probe struct {
	// Made is whether the executor was asked, as well as the observer.
	Made bool `json:"made,omitzero"`
	// Fault, unless empty, is why no attempt may start.
	Fault string `json:"fault,omitzero"`
	// Mismatch is whether the host answered, and is not the registered one.
	Mismatch bool `json:"mismatch,omitzero"`
	// Reported is the identity that the executor last gave. A probe that fails keeps the earlier one.
	Reported *learning.Identity `json:"reported,omitzero"`
}

// State reads the scheduler's state, which is empty until the scope is registered.
func (s Store) State(ctx context.Context) (storage.Row[State], error) {
	return States.Get(ctx, s.DB, s.In, "")
}

// Registration returns the scope's terms, and whether it has any.
func (s Store) Registration(ctx context.Context) (learning.Registration, bool, error) {
	row, err := registrations.Get(ctx, s.DB, s.In, "")
	return row.Value.Registration, row.Exists(), err
}

// Register stages a scope's terms, or checks them against the stored ones, and returns its instance.
// That is empty until the calibration is approved, since approval changes the terms, and stored terms are final.
func (s Store) Register(ctx context.Context, tx *storage.Tx, b learning.Bindings) (digest.Digest, error) {
	stored, err := registrations.Get(ctx, s.DB, s.In, "")
	if err != nil {
		return "", err
	}
	owner, err := identities.Get(ctx, s.DB, contracts.Namespace{}, hashedID(b.Registration.ID))
	if err != nil {
		return "", err
	}
	switch wanted, err := learning.Digest(b.Registration); {
	case err != nil:
		return "", err
	case (owner.Exists() && owner.Value != s.In) || (stored.Exists() && stored.Value.In != s.In):
		return "", errors.New("its registration belongs to another scope, and an identity cannot be copied")
	case stored.Exists() && !learning.Digests(stored.Value.Registration, wanted):
		return "", errors.New(
			"it is registered on other terms, which cannot be changed: use a new scope and registration_id",
		)
	case !stored.Exists() && b.Approved():
		stored.Value, owner.Value = registered{s.In, digest.Bytes([]byte(rand.Text())), b.Registration}, s.In
		stored.Put(tx)
		owner.Put(tx)
		States.New(s.In, "", State{}).Put(tx)
		detail := map[string]string{"registration": string(wanted), "reviewed_by": b.Calibration.ReviewedBy}
		s.Audit(tx, "learning.register", b.Registration.ID, detail)
	}
	return stored.Value.Instance, nil
}
