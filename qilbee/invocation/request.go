package invocation

import (
	"encoding/json"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// Evaluator is the caller of the platform's own evaluations and tests. No key can have
// this subject, so no proposer can read or cancel a case as their own call.
const Evaluator = "_evaluator"

// Payload is the content that a request names by digests.
type Payload struct {
	Input      json.RawMessage
	Conditions contracts.Conditions
	// CopyOf, for a replay, is the ID of the call whose input this is. The copy is erased with that call.
	CopyOf string
}

// Request is what must be equal for a second request under one ID to be a replay of the first (I3).
type Request struct {
	Purpose Purpose
	// Job is the ID of the evaluation, review or development that the call serves, if any.
	Job          string
	Caller, Tool string
	Input        digest.Digest
	// Conditions are its case's or, for a child, those that its parent runs under.
	Conditions digest.Digest
	// A live call may expect these of the current release. Any other call runs ExpectedArtifact.
	ExpectedRelease  int
	ExpectedArtifact digest.Digest
	// Ancestry is set for a child.
	Ancestry

	// CeilingMS is the evaluation's ceiling on latency, if it has one. It is not compared.
	CeilingMS int64
	// GeneratedID bears only on whether the call is reserved, and so is neither stored nor compared.
	GeneratedID bool
	// Key says which files the input may name, unless the call is the platform's own. It too is neither.
	Key *contracts.Grant
	// Consent bears only on how the call is reserved, and is neither as well.
	Consent Consent
	// malformed is whether its stored form had a field, or a mix of flags, that no request gives.
	malformed bool
}

// rootPurpose is the purpose of the whole tree of calls.
func (r Request) rootPurpose() Purpose {
	if r.Purpose == Child {
		return r.RootPurpose
	}
	return r.Purpose
}

// UnderDraft reports whether the root of the call's tree runs an author's draft, a model's candidate or a replay.
func (r Request) UnderDraft() bool {
	root := r.rootPurpose()
	return root == Draft || root == DryRun || root == Development || root == Recording || root == Replay
}

// Recorded reports whether the exchanges of the call's tree are recorded.
func (r Request) Recorded() bool { return r.rootPurpose() == Recording }

// jobs sorts Job into the two fields that receipts and records have for it.
func (r Request) jobs() (evaluation, development string) {
	if r.rootPurpose() == Development {
		return "", r.Job
	}
	return r.Job, ""
}

// storedRequest is a Request in the database and in journals' memos, where flags spell its purpose.
type storedRequest struct {
	Caller           string        `json:"caller"`
	Tool             string        `json:"tool"`
	Input            digest.Digest `json:"input"`
	ExpectedRelease  int           `json:"expected_release,omitzero"`
	ExpectedArtifact digest.Digest `json:"expected_artifact,omitzero"`
	Evaluation       string        `json:"evaluation,omitzero"`
	Development      string        `json:"development,omitzero"`
	Draft            bool          `json:"draft,omitzero"`
	DryRun           bool          `json:"dry_run,omitzero"`
	Parent           string        `json:"parent,omitzero"`
	Root             string        `json:"root,omitzero"`
	Number           int           `json:"number,omitzero"`
	OfDraft          bool          `json:"of_draft,omitzero"`
	Hidden           bool          `json:"hidden,omitzero"`
	CeilingMS        int64         `json:"ceiling_ms,omitzero"`
	Conditions       digest.Digest `json:"conditions,omitzero"`
	Record           bool          `json:"record,omitzero"`
	Replay           bool          `json:"replay,omitzero"`
}

func (r Request) stored() storedRequest {
	evaluation, development := r.jobs()
	return storedRequest{
		Caller: r.Caller, Tool: r.Tool, Input: r.Input, Conditions: r.Conditions, Record: r.Recorded(),
		ExpectedRelease: r.ExpectedRelease, ExpectedArtifact: r.ExpectedArtifact,
		Evaluation: evaluation, Development: development, Hidden: r.Rules().Hidden, CeilingMS: r.CeilingMS,
		Draft: r.UnderDraft() && r.Purpose != Child, OfDraft: r.UnderDraft() && r.Purpose == Child,
		Parent: r.Parent, Root: r.Root, Number: r.Number, DryRun: r.rootPurpose() == DryRun,
		Replay: r.rootPurpose() == Replay,
	}
}

func (s storedRequest) rootPurpose() Purpose {
	switch {
	case s.Hidden && s.Caller != Evaluator:
		return Comparison
	case s.Hidden:
		return HiddenEvaluation
	case s.Evaluation != "":
		return Evaluation
	case s.Development != "":
		return Development
	case s.DryRun:
		return DryRun
	case s.Replay:
		return Replay
	case s.Record:
		return Recording
	case s.Draft || s.OfDraft:
		return Draft
	}
	return Live
}

// MarshalJSON writes the stored form.
func (r Request) MarshalJSON() ([]byte, error) { return strictjson.Marshal(r.stored()) }

// UnmarshalJSON reads the stored form. It allows a field that a later version has added, and leaves that to Verify.
func (r *Request) UnmarshalJSON(text []byte) error {
	var s storedRequest
	exact := strictjson.UnmarshalRequest(text, &s) == nil
	if !exact {
		if err := strictjson.Unmarshal(text, &s); err != nil {
			return err
		}
	}
	*r = Request{
		Purpose: s.rootPurpose(), Job: s.Evaluation + s.Development, Caller: s.Caller, Tool: s.Tool, Input: s.Input,
		ExpectedRelease: s.ExpectedRelease, ExpectedArtifact: s.ExpectedArtifact, CeilingMS: s.CeilingMS,
		Conditions: s.Conditions,
	}
	if s.Parent != "" {
		r.Purpose, r.Ancestry = Child, Ancestry{s.Parent, s.Root, s.Number, s.rootPurpose()}
	}
	r.malformed = !exact || r.stored() != s
	return nil
}
