package invocation

import (
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Verify refuses an invocation that no run of events could have made: one whose
// evidence is not its executor's, or not about it, or whose state claims more than that (I6).
func (v Invocation) Verify() error { return v.VerifyWith(ed25519.Verify) }

// VerifyWith is Verify with a function that gives the answers of ed25519.Verify.
func (v Invocation) VerifyWith(verify func(ed25519.PublicKey, []byte, []byte) bool) error {
	for _, evidence := range []*contracts.SignedEvidence{v.Evidence, v.Late} {
		if evidence == nil {
			continue
		}
		if err := evidence.CheckSignatureWith(verify, v.PublicKey); err != nil {
			return fmt.Errorf("its evidence does not verify: %w", err)
		}
		if evidence.Ticket != v.Ticket() {
			return errors.New("its evidence names another operation, epoch, artifact, input or profile")
		}
	}
	switch {
	case v.Request.malformed:
		return errors.New("its request has a field, or a mix of flags, that no purpose gives")
	case v.Lost != nil && !v.signsLost():
		return errors.New("the requests that it lists are not those that its executor signed, or were not erased")
	case !v.followsEvidence():
		return fmt.Errorf("its evidence does not give the state %q", v.State)
	case v.State.Final() == v.SettledAt.IsZero():
		return errors.New("its state and its time of settling disagree")
	}
	return nil
}

func (v Invocation) signsLost() bool {
	sum, err := digest.Of(v.Lost)
	return err == nil && v.Evidence != nil && v.Evidence.Result == sum && !v.Erased
}

func (v Invocation) followsEvidence() bool {
	// signed is the state that the executor's outcome gives by itself, if it gave one.
	var signed contracts.State
	if v.Evidence != nil && contracts.State(v.Evidence.Outcome).Final() {
		signed = contracts.State(v.Evidence.Outcome)
	}
	switch {
	case v.State == contracts.StateAbandoned:
		return signed == ""
	case v.Late != nil:
		return false
	case v.State == contracts.StateRunning || v.State == contracts.StateUnknown:
		return v.Ended == (signed != "")
	case v.Tainted && v.HasChildren() && signed != contracts.StateCancelled:
		return signed != "" && v.State == contracts.StateFailed
	}
	return signed != "" && v.State == signed
}
