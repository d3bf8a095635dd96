package development

import (
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Resume gives a development back the time for which its tenant has been suspended.
type Resume struct{ SuspendedAt time.Time }

func (e Resume) apply(d *contracts.Development, now time.Time) error {
	const resumed = "resumed"
	if d.Deadline.IsZero() { // its time starts with its first claim
		return nil
	}
	since := e.SuspendedAt
	for _, event := range d.History {
		if event.What == resumed && event.At.After(since) { // by a resumption that did not finish
			since = event.At
		}
	}
	d.Deadline = d.Deadline.Add(now.Sub(since))
	note(d, now, "", resumed)
	return nil
}
