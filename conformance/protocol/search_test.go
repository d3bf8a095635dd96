package protocol

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
)

// step describes a transition, for traces.
type step struct{ actor, action, detail string }

// emitter receives each state that one step leads to.
type emitter func(state, step)

// result is what a search found. It stops at the first violation.
type result struct {
	states, transitions, depth int
	violated                   string
	trace                      []string
	// unreached are the goals that no state met.
	unreached []goal
}

func (r result) String() string {
	if r.violated == "" {
		return fmt.Sprintf("%d states, %d transitions, depth %d", r.states, r.transitions, r.depth)
	}
	return fmt.Sprintf("%q is violated after %d states:\n%s", r.violated, r.states, strings.Join(r.trace, "\n"))
}

// node is a state, and the index of the node from which the search first reached it.
type node struct {
	state
	parent int32
	depth  int16
}

// search visits every reachable state breadth first, so a counterexample is a shortest one.
// It knows a state by a 64-bit hash. Among 50 million, two collide in one run of 15,000.
func (m *model) search(invariants ...invariant) result {
	found := result{unreached: slices.Clone(goals)}
	seed := maphash.MakeSeed()
	nodes := []node{{}}
	seen := map[uint64]struct{}{maphash.Comparable(seed, state{}): {}}
	for i := 0; i < len(nodes) && found.violated == ""; i++ {
		from := nodes[i]
		found.depth = int(from.depth)
		found.unreached = slices.DeleteFunc(found.unreached, func(g goal) bool { return g.met(m, from.state) })
		m.steps(from.state, func(next state, _ step) {
			if next == from.state || found.violated != "" {
				return
			}
			found.transitions++
			for _, invariant := range invariants {
				if !invariant.holds(m, from.state, next) {
					found.violated, found.trace = invariant.name, m.trace(nodes, i, next)
					return
				}
			}
			hash := maphash.Comparable(seed, next.canonical())
			if _, ok := seen[hash]; !ok {
				seen[hash] = struct{}{}
				nodes = append(nodes, node{next, int32(i), from.depth + 1})
			}
		})
	}
	found.states = len(nodes)
	return found
}

// trace describes the steps from the first state to last, which follows the node at index.
func (m *model) trace(nodes []node, index int, last state) []string {
	lines := make([]string, nodes[index].depth+1)
	for i := len(lines) - 1; i >= 0; i-- {
		from := nodes[index]
		m.steps(from.state, func(next state, s step) {
			if next == last && lines[i] == "" {
				text := strings.TrimSpace(s.actor + " " + s.action + " " + s.detail)
				lines[i] = fmt.Sprintf("%3d. %s%s", i+1, text, m.describeChange(from.state, next))
			}
		})
		last, index = from.state, int(from.parent)
	}
	return lines
}

func (m *model) describeChange(before, after state) (text string) {
	if before.record != after.record {
		text += " [store: " + m.record(after.record).name + "]"
	}
	if entry := m.disks.values[after.disk].entry; entry != m.disks.values[before.disk].entry {
		text += " [journal: " + m.event(entry).name + "]"
	}
	return text
}
