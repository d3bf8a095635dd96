package executor

import "github.com/qilbee-tools/platform/contracts"

// Acknowledgement names operations whose reports a platform has stored.
type Acknowledgement struct {
	Operations []string `json:"operations"`
	// Mark is given to their entries. A platform stores it first, and only raises
	// it, so a journal with a higher one has seen what the platform's database has lost.
	Mark int64 `json:"mark"`
	// DeletedTenant, if set, makes no more calls, so the executor drops what it keeps on disk for later ones.
	DeletedTenant string `json:"deleted_tenant,omitzero"`
}

// Unmarked is the mark of an entry that is not acknowledged, and is above any other.
const Unmarked = 1<<53 - 1

// Position orders a journal's entries: by mark, and then by the operation's name.
type Position struct {
	Mark      int64  `json:"mark"`
	Operation string `json:"operation"`
}

// Entry is what a journal keeps of an operation, but for its result.
type Entry struct {
	Evidence contracts.SignedEvidence `json:"evidence"`
	Memo     string                   `json:"memo"`
	Mark     int64                    `json:"mark"`
}

// Position is where the entry is in its journal.
func (e Entry) Position() Position { return Position{e.Mark, e.Evidence.Operation} }

// Recollection is a page of a journal. The last is empty.
type Recollection struct {
	Entries []Entry `json:"entries"`
	// Pruned is the highest mark of the entries that the journal no longer has.
	Pruned int64 `json:"pruned"`
}
