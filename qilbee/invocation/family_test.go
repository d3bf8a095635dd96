package invocation_test

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

func TestAParentNeverOutrunsItsChildren(t *testing.T) {
	outcomes := rapid.SampledFrom([]contracts.Outcome{
		contracts.OutcomeRunning,
		contracts.OutcomeLost,
		contracts.OutcomeSucceeded,
		contracts.OutcomeFailed,
		contracts.OutcomeCancelled,
	})
	rapid.Check(t, func(t *rapid.T) {
		parent := reserve(rapid.Bool().Draw(t, "network"))
		var children []invocation.Invocation
		var unknownBecause bool
		apply := func(v *invocation.Invocation, event invocation.Event) error {
			step, err := invocation.Apply(*v, event, start)
			if step.Changed {
				*v = step.Next
			}
			return err
		}
		t.Repeat(map[string]func(*rapid.T){
			"ask": func(t *rapid.T) {
				wanted := !parent.State.Final() && !parent.CancelRequested && parent.Evidence == nil
				if err := apply(&parent, invocation.ChildRequested{Number: len(children) + 1}); (err == nil) != wanted {
					t.Fatalf("asking for a child of %+v gave %v", parent, err)
				}
				if wanted {
					children = append(children, reserve(parent.Network))
					if err := apply(&parent, invocation.ChildRequested{Number: len(children)}); !errors.Is(
						err, invocation.ErrNotWanted,
					) {
						t.Fatal("one request was recorded twice")
					}
				}
			},
			"report": func(t *rapid.T) {
				apply(
					&parent, invocation.Reported{Report: attest(pinned, parent.Ticket(), outcomes.Draw(t, "outcome"))},
				)
			},
			"child": func(t *rapid.T) {
				if len(children) > 0 {
					child := &children[rapid.IntRange(0, len(children)-1).Draw(t, "child")]
					apply(
						child, invocation.Reported{Report: attest(pinned, child.Ticket(), outcomes.Draw(t, "outcome"))},
					)
					if child.Stuck() && !parent.State.Final() {
						unknownBecause = apply(&parent, invocation.ChildUnknown{}) == nil
					}
				}
			},
			"cancel": func(*rapid.T) { apply(&parent, invocation.Cancel{}) },
			"resolve": func(*rapid.T) {
				apply(&parent, invocation.Resolve{By: "someone", Reason: "why not", Children: children})
			},
			"gather": func(*rapid.T) { apply(&parent, invocation.ChildrenRead{Children: children}) },
			"": func(t *rapid.T) {
				for _, child := range children {
					spoils := unknownBecause || child.State == contracts.StateAbandoned ||
						child.State == contracts.StateCancelled
					if (parent.State.Final() && !child.State.Final()) ||
						(parent.State == contracts.StateSucceeded && spoils) {
						t.Fatalf("I11: the parent is %s, with a child that is %s", parent.State, child.State)
					}
				}
			},
		})
	})
}
