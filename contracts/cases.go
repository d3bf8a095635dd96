package contracts

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// Case is one input, and one check of what the tool does with it.
type Case struct {
	ID    string          `json:"id,omitzero"`
	Input json.RawMessage `json:"input"`
	Conditions

	Expected  json.RawMessage `json:"expected,omitzero"`
	Tolerance float64         `json:"tolerance,omitzero" doc:"How far each number may be from the expected one."`
	Raises    string          `json:"raises,omitzero" doc:"The name of an exception, or of one of its bases."`
	Matches   json.RawMessage `json:"matches,omitzero" doc:"A JSON Schema for the output."`
	Succeeds  bool            `json:"succeeds,omitzero"`

	Hidden bool `json:"hidden,omitzero" doc:"Shown only to an auditor."`
	Erased bool `json:"erased,omitzero" doc:"Whether this only holds the place of a case that was erased."`
}

// Check refuses a case that is malformed or that checks nothing.
func (c Case) Check() error {
	checks := 0
	for _, given := range []bool{c.Expected != nil, c.Raises != "", c.Matches != nil, c.Succeeds} {
		if given {
			checks++
		}
	}
	switch {
	case c.Erased:
		return errors.New("it was erased, and checks nothing")
	case !IsObject(c.Input):
		return errors.New(`"input" must be an object of keyword arguments`)
	case checks != 1:
		return errors.New(`give exactly one of "expected", "raises", "matches" and "succeeds": true`)
	case c.Tolerance < 0:
		return errors.New(`"tolerance" must not be negative`)
	case c.Tolerance > 0 && c.Expected == nil:
		return errors.New(`"tolerance" goes with "expected"`)
	case len(c.ID) > 128:
		return errors.New(`"id" is over the limit of 128 bytes`)
	}
	return c.Conditions.Check()
}

// IsObject reports whether a JSON value is an object.
func IsObject(value json.RawMessage) bool {
	return strings.HasPrefix(strings.TrimSpace(string(value)), "{")
}

// Suite is a frozen list of cases, named by its digest.
type Suite struct {
	// Salt, in a hidden suite, keeps its digest from confirming a guess at its cases.
	Salt  string `json:"salt,omitzero"`
	Cases []Case `json:"cases"`
}

// HasErased reports whether any of the suite's cases was erased.
func (s Suite) HasErased() bool { return slices.ContainsFunc(s.Cases, isErased) }

// Remaining is the suite without its erased cases.
func (s Suite) Remaining() Suite {
	s.Cases = slices.DeleteFunc(slices.Clone(s.Cases), isErased)
	return s
}

func isErased(c Case) bool { return c.Erased }

// SuiteRequest stores a hidden suite, for use as a holdout or a review suite.
type SuiteRequest struct {
	Cases []Case `json:"cases"`
}

// SuiteInfo describes a hidden suite without showing it.
type SuiteInfo struct {
	Digest    digest.Digest `json:"digest"`
	Cases     int           `json:"cases" doc:"With duplicates counted once."`
	CreatedBy string        `json:"created_by"`
	CreatedAt time.Time     `json:"created_at"`
}

// AddCaseRequest makes a case of a call's input. With neither Expected nor Raises, a call that succeeded
// expects its own output, one that failed as invalid_input its own exception, and any other to succeed.
type AddCaseRequest struct {
	From     string          `json:"from" doc:"The call's ID."`
	Expected json.RawMessage `json:"expected,omitzero" doc:"The output that the tool must give."`
	Raises   string          `json:"raises,omitzero" doc:"The exception that the tool must raise."`
	Conditions
}

// AddedCase is the case that a tool holds for a call's input.
type AddedCase struct {
	Tool          string `json:"tool"`
	Case          Case   `json:"case"`
	Added         bool   `json:"added" doc:"False if the tool held it already."`
	Cases         int    `json:"cases" doc:"How many visible cases the tool holds now."`
	OtherRevision bool   `json:"other_revision,omitzero" doc:"Whether the call ran another revision than the current release."`
	ReleaseFails  bool   `json:"release_fails,omitzero" doc:"Whether the call shows that the current release fails the case."`
	EndedCanary   string `json:"ended_canary,omitzero" doc:"The ID of the canary that this ended, since its decision lacks the case."`
}
