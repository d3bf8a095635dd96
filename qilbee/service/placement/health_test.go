package placement

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

func TestAnExecutorThatIsGoneIsSeldomProbed(t *testing.T) {
	// Now is in the future, so that no stall makes it long ago.
	now, longAgo := time.Now().Add(time.Hour), time.Now().Add(-time.Hour)
	s := Service{recheckSince: longAgo}
	for name, c := range map[string]struct {
		edit func(*member)
		want bool
	}{
		"left with results":         {func(*member) {}, false},
		"and not probed for long":   {func(m *member) { m.probed = longAgo }, true},
		"and missed just one probe": {func(m *member) { m.answered = now }, true},
		"still stopping":            {func(m *member) { m.fault, m.record.Collected = errStopping, true }, true},
		"left empty":                {func(m *member) { m.probed, m.record.Collected = longAgo, true }, false},
		"and may be restored":       {func(m *member) { m.probed, m.record.Collected = time.Time{}, true }, true},
		"joined again":              {func(m *member) { m.record.LeftAt = time.Time{} }, true},
		"just retired":              {func(m *member) { m.record.State = contracts.ExecutorRetired }, true},
		"retired": {
			func(m *member) { m.fault, m.record.State = ErrRetired, contracts.ExecutorRetired }, false,
		},
	} {
		m := &member{fault: errLeft, probed: now, answered: longAgo}
		m.record.LeftAt = longAgo
		c.edit(m)
		if got := s.needsProbe(m); got != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
