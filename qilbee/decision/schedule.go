package decision

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// Group is one of an evaluation's lists of cases.
type Group string

// The groups.
const (
	Visible     Group = "case"
	HiddenCases Group = "hidden"
	HoldoutSet  Group = "holdout"
)

// Side is one of the two artifacts that an evaluation compares.
type Side string

// The sides.
const (
	Candidate Side = "candidate"
	Baseline  Side = "baseline"
)

// Unscored is what a side gets where a scorer gives no score.
func (s Side) Unscored() float64 {
	if s == Baseline {
		return 1
	}
	return 0
}

// anyCall starts the ID of every evaluation's calls.
const anyCall = "_eval:"

// CallPrefix starts the ID of every call that one side makes for one case, so that no receipt can stand for another.
func CallPrefix(evaluation string, group Group, index int, side Side) string {
	return fmt.Sprintf(anyCall+"%.20s:%s:%d:%s:", digest.Bytes([]byte(evaluation)).Hex(), group, index+1, side)
}

// Turn is a case's place in the order of running.
type Turn struct {
	Index int
	Sides [2]Side
}

// Schedule orders a group's cases. With no seed that is as listed. With one it is
// shuffled, and each side goes first in half of them, so that neither drift nor a
// warm cache favours one.
func Schedule(cases int, seed string) []Turn {
	turns := make([]Turn, cases)
	for i := range turns {
		turns[i] = Turn{i, [2]Side{Candidate, Baseline}}
	}
	if seed == "" {
		return turns
	}
	random := rand.New(rand.NewChaCha8(sha256.Sum256([]byte(seed))))
	for place, index := range random.Perm(cases) {
		turns[place].Index = index
		if place%2 == 1 {
			turns[place].Sides = [2]Side{Baseline, Candidate}
		}
	}
	return turns
}
