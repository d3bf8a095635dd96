package replay

import "github.com/qilbee-tools/platform/contracts"

// maxFailed bounds the inputs of failed calls, which seldom have an answer to protect.
const maxFailed = 20

// Sample chooses the calls to replay. Its zero value is empty.
type Sample struct {
	seen map[string]bool
	// callers each have their calls that succeeded, newest first.
	callers [][]string
	place   map[string]int
	failed  []string
}

// Add offers a live call, with a key that is the same for equal inputs. Give the newest first.
func (s *Sample) Add(call contracts.CallSummary, input string) {
	if s.seen == nil {
		s.seen, s.place = map[string]bool{}, map[string]int{}
	}
	switch {
	case s.seen[input]:
		return
	case call.State == contracts.StateSucceeded:
		if _, known := s.place[call.Caller]; !known {
			s.place[call.Caller], s.callers = len(s.callers), append(s.callers, nil)
		}
		own := &s.callers[s.place[call.Caller]]
		*own = append(*own, call.ID)
	// A timeout would use up the replay's time.
	case call.State == contracts.StateFailed && call.Code != contracts.FailTimeout && !call.Code.Outside() &&
		len(s.failed) < maxFailed:
		s.failed = append(s.failed, call.ID)
	default:
		return
	}
	s.seen[input] = true
}

// Calls are the IDs of those chosen. Callers take turns, so that a busy one hides no other. Failed calls come last.
func (s *Sample) Calls() (chosen []string) {
	room := contracts.MaxReplayInputs - len(s.failed)
	for turn, more := 0, true; more && len(chosen) < room; turn++ {
		more = false
		for _, calls := range s.callers {
			if turn < len(calls) && len(chosen) < room {
				chosen, more = append(chosen, calls[turn]), true
			}
		}
	}
	return append(chosen, s.failed...)
}
