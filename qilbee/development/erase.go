package development

import (
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Erase returns a development some of whose brief is being erased, without the words of
// its workers, who saw that. One that is open is cancelled, since its worker still has the brief.
func Erase(d contracts.Development, now time.Time) contracts.Development {
	d.Attempts, d.History = slices.Clone(d.Attempts), slices.Clone(d.History)
	for i, attempt := range d.Attempts {
		if attempt.Failure != nil && attempt.Tests == nil {
			d.Attempts[i].Failure = &contracts.Failure{Code: attempt.Failure.Code, Message: contracts.ErasedText}
		}
	}
	if d.State == contracts.DevelopmentFailed {
		d.Reason = contracts.ErasedText
	}
	if !d.State.Final() {
		end(&d, now, contracts.DevelopmentCancelled, "an erasure took some of its cases")
	}
	d.PayloadErased = true
	d.Revision++
	return d
}
