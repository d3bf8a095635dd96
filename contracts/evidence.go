package contracts

import (
	"cmp"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// Ticket is a reservation as its executor sees it. Every dispatch, query and
// piece of evidence carries the whole of it.
type Ticket struct {
	Operation string `json:"operation"`
	Epoch     string `json:"epoch"`
	// DispatchByMS is Unix time on the platform's clock.
	DispatchByMS int64         `json:"dispatch_by_ms"`
	Artifact     digest.Digest `json:"artifact"`
	Input        digest.Digest `json:"input"`
	Profile      digest.Digest `json:"profile"`
	Isolation    string        `json:"isolation,omitzero" doc:"That of the profile's runtime. Left out for bubblewrap."`
}

// Outcome is what an executor says of an operation.
type Outcome string

// The outcomes.
const (
	// OutcomeAbsent means that it has not arrived, but still may.
	OutcomeAbsent     Outcome = "absent"
	OutcomeRunning    Outcome = "running"
	OutcomeSucceeded  Outcome = "succeeded"
	OutcomeFailed     Outcome = "failed"
	OutcomeCancelled  Outcome = "cancelled"
	OutcomeNotStarted Outcome = "not_started"
	// OutcomeLost means that the executor took it, and stopped before it ended.
	OutcomeLost Outcome = "lost"
	// OutcomeForgotten means that the journal cannot say whether it ever ran.
	OutcomeForgotten Outcome = "forgotten"
)

// Family is what an executor says of a composite's children.
type Family struct {
	Children []string      `json:"children,omitzero" doc:"IDs of the calls whose answers it was given."`
	Refusals []FailureCode `json:"refusals,omitzero" doc:"The distinct codes with which its other requests were refused."`
	Waiting  []int         `json:"waiting,omitzero" doc:"Numbers of its requests that have no answer yet."`
	Request  digest.Digest `json:"request,omitzero" doc:"Of the report's request."`
}

// Note records an answer that the composite was given.
func (f *Family) Note(answer ChildAnswer) {
	switch {
	case answer.ID != "":
		f.Children = append(f.Children, answer.ID)
	case answer.Error != nil && !slices.Contains(f.Refusals, answer.Error.Code):
		f.Refusals = append(f.Refusals, answer.Error.Code)
	}
}

// Evidence is an executor's statement about one operation.
type Evidence struct {
	Ticket
	Outcome Outcome       `json:"outcome" enum:"absent,running,succeeded,failed,cancelled,not_started,lost,forgotten"`
	Usage   Usage         `json:"usage"`
	Output  digest.Digest `json:"output,omitzero"`
	// Result covers the output, the error and the logs.
	Result digest.Digest `json:"result"`
	Family
}

// SignedEvidence is evidence with its executor's Ed25519 signature.
type SignedEvidence struct {
	Evidence
	Signature []byte `json:"signature" doc:"Ed25519, over the rest of the evidence."`
}

// Report is an executor's answer about one operation.
type Report struct {
	Evidence SignedEvidence `json:"evidence"`
	Result   Result         `json:"result"`
	Request  *ChildRequest  `json:"request,omitzero" doc:"The next one that the asker has not seen."`
	// Misfit, if set by its reader, finds a field that was not sent as this version
	// writes it. That takes an encoding, so it is asked only about a report that fails Verify.
	Misfit func() error `json:"-"`
}

// Attest states an operation's outcome, and signs the statement.
func Attest(key ed25519.PrivateKey, ticket Ticket, outcome Outcome, usage Usage, result Result) (Report, error) {
	evidence, err := newEvidence(ticket, outcome, usage, result)
	if err != nil {
		return Report{}, err
	}
	return Report{Evidence: SignedEvidence{Evidence: evidence}, Result: result}.signed(key)
}

// WithFamily adds what is known of a composite's children, and signs the report again.
func (r Report) WithFamily(key ed25519.PrivateKey, family Family, request *ChildRequest) (_ Report, err error) {
	if request != nil {
		if family.Request, err = digest.Of(request); err != nil {
			return Report{}, err
		}
	}
	r.Evidence.Family, r.Request = family, request
	return r.signed(key)
}

func (r Report) signed(key ed25519.PrivateKey) (Report, error) {
	message, err := r.Evidence.message()
	r.Evidence.Signature = ed25519.Sign(key, message)
	return r, err
}

// Verify checks that the report is about exactly this ticket, is signed by the
// pinned key, and carries the result that was signed (I6).
func (r Report) Verify(publicKey string, ticket Ticket) error {
	err := r.verify(publicKey, ticket)
	if err != nil && r.Misfit != nil {
		return cmp.Or(r.Misfit(), err)
	}
	return err
}

func (r Report) verify(publicKey string, ticket Ticket) error {
	signed := r.Evidence
	if err := signed.CheckSignature(publicKey); err != nil {
		return err
	}
	if signed.Ticket != ticket {
		return errors.New("it names another operation, epoch, artifact, input or profile")
	}
	actual, err := newEvidence(ticket, signed.Outcome, signed.Usage, r.Result)
	if err != nil {
		return err
	}
	if actual.Output != signed.Output || actual.Result != signed.Result {
		return errors.New("its result is not the one that was signed")
	}
	if r.Request != nil {
		if sum, err := digest.Of(r.Request); err != nil || sum != signed.Request {
			return errors.New("its request for a child is not the one that was signed")
		}
	}
	return nil
}

// CheckSignature is the part of Report.Verify that needs no result.
func (e SignedEvidence) CheckSignature(publicKey string) error {
	return e.CheckSignatureWith(ed25519.Verify, publicKey)
}

// CheckSignatureWith is CheckSignature with a function that gives the answers of ed25519.Verify.
func (e SignedEvidence) CheckSignatureWith(
	verify func(ed25519.PublicKey, []byte, []byte) bool, publicKey string,
) error {
	key, err := hex.DecodeString(publicKey)
	if err != nil || len(key) != ed25519.PublicKeySize {
		return errors.New("the pinned key is not an Ed25519 key")
	}
	message, err := e.message()
	if err == nil && !verify(key, message, e.Signature) {
		return errors.New("it is not signed by the executor's pinned key")
	}
	return err
}

// PublicKey writes the half of a signing key that an operator pins.
func PublicKey(key ed25519.PrivateKey) string {
	return hex.EncodeToString(key[ed25519.SeedSize:])
}

func newEvidence(ticket Ticket, outcome Outcome, usage Usage, result Result) (Evidence, error) {
	evidence := Evidence{Ticket: ticket, Outcome: outcome, Usage: usage}
	var err error
	if outcome == OutcomeSucceeded {
		output := result.Output
		result.Output = nil
		evidence.Result, evidence.Output, err = digest.WithMember(result, "output", output)
	} else {
		evidence.Result, err = digest.Of(result)
	}
	if err != nil {
		return Evidence{}, fmt.Errorf("digest the result: %w", err)
	}
	return evidence, nil
}

// message is what gets signed. Its prefix keeps the signature from meaning
// anything else.
func (e Evidence) message() ([]byte, error) {
	sum, err := digest.Of(e)
	return []byte("qilbee.evidence.v1\n" + sum), err
}
