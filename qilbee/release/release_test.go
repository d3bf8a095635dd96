package release_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	_ "github.com/qilbee-tools/platform/internal/seeded"
	"github.com/qilbee-tools/platform/qilbee/release"
)

var now = time.Unix(1_800_000_000, 0)

// ledger is a tool and the history that a store would keep for it.
type ledger struct {
	tool     contracts.Tool
	releases []contracts.Release
}

func (l *ledger) history(number int) (contracts.Release, error) { return l.releases[number-1], nil }

func (l *ledger) store(next contracts.Tool, err error) error {
	if err == nil {
		if release.Number(next) != release.Number(l.tool) {
			l.releases = append(l.releases, *next.Release)
		}
		l.tool = next
	}
	return err
}

func (l *ledger) evaluate(id string, candidate digest.Digest, verdict contracts.Verdict) contracts.Evaluation {
	e := contracts.Evaluation{ID: id, Binding: contracts.Binding{
		Tool:            l.tool.Name,
		BaselineRelease: release.Number(l.tool),
		Candidate:       candidate,
		Suite:           digest.Digest("suite-" + id),
		Policy:          l.tool.Policy,
	}}
	if verdict != "" {
		e.Decision = &contracts.Decision{ID: id, Verdict: verdict}
	}
	return e
}

func (l *ledger) rollback(to int) error {
	return l.store(release.Rollback(l.tool, contracts.RollbackRequest{To: to}, l.history, "me", now))
}

func TestGuaranteesHoldInAnyOrderOfEvents(t *testing.T) {
	artifacts := rapid.SampledFrom([]digest.Digest{"a", "b", "c", "d", "e", "f", "g", "h"})
	verdicts := rapid.SampledFrom([]contracts.Verdict{
		contracts.VerdictAccepted,
		contracts.VerdictAccepted,
		contracts.VerdictAccepted,
		"",
		contracts.VerdictRejected,
		contracts.VerdictIncomplete,
		contracts.VerdictCancelled,
		contracts.VerdictUnknownConsumption,
	})
	rapid.Check(t, func(t *rapid.T) {
		l := ledger{tool: release.NewTool("slug")}
		var evaluations []contracts.Evaluation
		revoked := map[digest.Digest]bool{}
		approved := map[string]digest.Digest{}
		// fresh holds the decisions made since the last release or policy change.
		fresh := map[string]bool{}
		var suite digest.Digest

		publish := func(t *rapid.T, e contracts.Evaluation) {
			before := len(l.releases)
			err := l.store(release.Publish(l.tool, e, l.history, "me", now))
			allowed := e.Decision != nil && e.Decision.Verdict == contracts.VerdictAccepted && fresh[e.ID] &&
				!revoked[e.Candidate]
			if released := len(l.releases) > before; released != allowed {
				t.Fatalf("R3: released = %v, want %v (%v)", released, allowed, err)
			}
			if err == nil && l.tool.Release.Decision != e.ID {
				t.Fatal("publish succeeded, and another decision is current")
			}
			if _, published := approved[e.ID]; err != nil && published != errors.Is(err, contracts.AlreadyPublished) {
				t.Fatalf("published is %v, and the refusal is %v", published, err)
			}
			if allowed {
				clear(fresh)
				approved[e.ID], suite = e.Candidate, e.Suite
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"evaluate": func(t *rapid.T) {
				e := l.evaluate(
					fmt.Sprint(len(evaluations)), artifacts.Draw(t, "candidate"), verdicts.Draw(t, "verdict"),
				)
				evaluations, fresh[e.ID] = append(evaluations, e), true
				if rapid.Bool().Draw(t, "publish at once") {
					publish(t, e)
				}
			},
			"publish": func(t *rapid.T) {
				if len(evaluations) == 0 {
					t.Skip()
				}
				publish(t, rapid.SampledFrom(evaluations).Draw(t, "evaluation"))
			},
			"rollback": func(t *rapid.T) {
				before, to := l.tool.Release, rapid.IntRange(-1, len(l.releases)+1).Draw(t, "to")
				possible := to > 0 && to < len(l.releases) && !revoked[l.releases[to-1].Artifact]
				err := l.rollback(to)
				if to != 0 && possible != (err == nil) {
					t.Fatalf("rollback to %d = %v", to, err)
				}
				if err != nil {
					return
				}
				clear(fresh)
				got := l.tool.Release
				if revoked[got.Artifact] || (to == 0 && got.Artifact == before.Artifact) ||
					(to > 0 && got.Decision != l.releases[to-1].Decision) {
					t.Fatalf("R4: rollback to %d gave %+v", to, got)
				}
			},
			"revoke": func(t *rapid.T) {
				artifact := artifacts.Draw(t, "artifact")
				if err := l.store(release.Revoke(l.tool, artifact, "unsafe", "me", now)); err != nil {
					t.Fatal(err)
				}
				revoked[artifact] = true
			},
			"policy": func(*rapid.T) {
				l.tool = release.SetPolicy(l.tool, contracts.Policy{Rule: contracts.RuleSuite})
				clear(fresh)
			},
			"": func(t *rapid.T) {
				for i, r := range l.releases {
					if r.Number != i+1 || approved[r.Decision] != r.Artifact {
						t.Fatalf("entry %d of the history is %+v", i+1, r)
					}
				}
				if l.tool.Suite != suite || len(l.tool.Revoked) != len(revoked) {
					t.Fatalf("R4, R5: the tool is %+v", l.tool)
				}
				callable := len(l.releases) > 0 && !revoked[l.tool.Release.Artifact]
				if _, err := release.Callable(l.tool, 0, ""); callable != (err == nil) ||
					callable != (release.Baseline(l.tool) != "") {
					t.Fatalf("R2, R4: Callable = %v and Baseline = %q", err, release.Baseline(l.tool))
				}
			},
		})
	})
}

func shipped(t *testing.T, artifacts ...digest.Digest) *ledger {
	l := &ledger{tool: release.NewTool("slug")}
	for i, artifact := range artifacts {
		if err := l.store(release.Publish(
			l.tool, l.evaluate(fmt.Sprint(i), artifact, contracts.VerdictAccepted), l.history, "me", now,
		)); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func TestRollingBackAgainGoesFurtherBack(t *testing.T) {
	l := shipped(t, "a", "revoked", "b", "b", "c")
	l.store(release.Revoke(l.tool, "revoked", "unsafe", "me", now))
	var visited []digest.Digest
	err := l.rollback(0)
	for ; err == nil; err = l.rollback(0) {
		visited = append(visited, l.tool.Release.Artifact)
	}
	if diff := cmp.Diff([]digest.Digest{"b", "a"}, visited); diff != "" || !errors.Is(err, contracts.NoRollbackTarget) {
		t.Errorf("ended with %v (-want +got):\n%s", err, diff)
	}
}

func TestAPairedDecisionAgainstNoToolIsStaleAfterARevocation(t *testing.T) {
	l := shipped(t, "a")
	l.store(release.Revoke(l.tool, "a", "unsafe", "me", now))
	l.tool = release.SetPolicy(l.tool, contracts.Policy{Rule: contracts.RulePaired})
	e := l.evaluate("weak", "b", contracts.VerdictAccepted)
	if _, err := release.Publish(l.tool, e, l.history, "me", now); !errors.Is(err, contracts.DecisionStale) {
		t.Errorf("publishing gave %v", err)
	}
}

func TestMismatchesAreRefused(t *testing.T) {
	l := shipped(t, "a", "b")
	_, errRelease := release.Callable(l.tool, 1, "")
	_, errArtifact := release.Callable(l.tool, 2, "a")
	_, errRollback := release.Rollback(l.tool, contracts.RollbackRequest{ExpectedRelease: 1}, l.history, "me", now)
	for _, err := range []error{errRelease, errArtifact, errRollback} {
		if !errors.Is(err, contracts.ReleaseMismatch) {
			t.Errorf("got %v, want release_mismatch", err)
		}
	}
	foreign := l.evaluate("x", "c", contracts.VerdictAccepted)
	foreign.Tool = "other"
	if _, err := release.Publish(l.tool, foreign, l.history, "me", now); !errors.Is(err, contracts.ReferenceMismatch) {
		t.Errorf("another tool's decision gave %v", err)
	}
}
