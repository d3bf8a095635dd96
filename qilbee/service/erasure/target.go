package erasure

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

var noArguments = digest.Bytes([]byte("{}"))

// Target tells the copies of some calls. It goes by their inputs' digests, which outlive
// the inputs, and which find a case that came back through a user's file with no trace of its call.
type Target struct {
	Everything bool            `json:"everything,omitzero"`
	Inputs     []digest.Digest `json:"inputs,omitzero"`
	// Bare are the tools that were called with no arguments, an input that makes no other tool's case a copy.
	Bare []string `json:"bare,omitzero"`
}

// add makes a call part of the target.
func (t *Target) add(tool string, input digest.Digest) {
	if input == noArguments {
		t.Bare = contracts.Union(t.Bare, []string{tool})
	} else if !slices.Contains(t.Inputs, input) {
		t.Inputs = append(t.Inputs, input)
	}
}

// Covers reports whether what a tool was given, or is to be given, is a copy.
func (t Target) Covers(tool string, input digest.Digest) bool {
	return t.Everything || slices.Contains(t.Inputs, input) || (input == noArguments && slices.Contains(t.Bare, tool))
}

// EraseCases returns cases with the copies among them erased in place, so that grades still line up with them.
func (t Target) EraseCases(tool string, cases []contracts.Case) (remains []contracts.Case, changed bool) {
	remains = slices.Clone(cases)
	for i, c := range cases {
		if input, _ := digest.JSON(c.Input); !c.Erased && t.Covers(tool, input) {
			remains[i], changed = contracts.Case{Hidden: c.Hidden, Erased: true}, true
		}
	}
	return remains, changed
}
