package release_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
)

func (l *ledger) ship(artifact digest.Digest) error {
	e := l.evaluate(fmt.Sprint("decision-", len(l.releases)), artifact, contracts.VerdictAccepted)
	return l.store(release.Publish(l.tool, e, l.history, "me", now))
}

func (l *ledger) signal(artifact digest.Digest, history release.History) error {
	revocation := contracts.Revocation{
		Artifact:  artifact,
		Cause:     contracts.CauseSignal,
		Reason:    "unsafe",
		RevokedBy: "monitor",
	}
	return l.store(release.FallBack(l.tool, revocation, history, whole, now))
}

func TestFallBackAgreesWithAPlainSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := &ledger{tool: release.NewTool("f")}
		artifacts := rapid.SampledFrom([]digest.Digest{"a", "b", "c", "d", "e", "f", "g", "h"})
		t.Repeat(map[string]func(*rapid.T){
			"ship":     func(t *rapid.T) { _ = l.ship(artifacts.Draw(t, "artifact")) },
			"rollback": func(t *rapid.T) { _ = l.rollback(rapid.IntRange(0, len(l.releases)).Draw(t, "to")) },
			"signal": func(t *rapid.T) {
				accused, before := artifacts.Draw(t, "artifact"), l.tool
				if current := release.Baseline(before); current != "" && rapid.Bool().Draw(t, "current") {
					accused = current
				}
				var want contracts.Release
				for _, earlier := range l.releases {
					if release.Baseline(before) == accused && earlier.Artifact != accused &&
						before.Revocation(earlier.Artifact) == nil {
						want = earlier
					}
				}
				if err := l.signal(accused, l.history); err != nil || l.tool.Revocation(accused) == nil {
					t.Fatalf("it is not revoked: %v", err)
				}
				got := l.tool.Release
				why := contracts.Fallback{
					From:   accused,
					To:     want.Number,
					Cause:  contracts.CauseSignal,
					Reason: "unsafe",
				}
				switch {
				case l.tool.Suite != before.Suite || l.tool.Published != before.Published:
					t.Fatalf("the cases or the budget changed: %+v", l.tool)
				case want.Number == 0 && got != before.Release:
					t.Fatalf("it moved to %+v", got)
				case want.Number > 0 && (got.Number != before.Release.Number+1 || got.Artifact != want.Artifact || got.Decision != want.Decision || got.Fallback != why):
					t.Fatalf("it is at %+v, want a fallback to %+v", got, want)
				}
			},
		})
	})
}

func TestFallingBackThroughEveryReleaseReadsEachOnceAndThenStops(t *testing.T) {
	const releases = 300
	l, reads := &ledger{tool: release.NewTool("f")}, 0
	for i := range releases {
		if err := l.ship(digest.Bytes(fmt.Append(nil, i))); err != nil {
			t.Fatal(err)
		}
	}
	counting := func(number int) (contracts.Release, error) { reads++; return l.history(number) }
	for range releases {
		if err := l.signal(release.Baseline(l.tool), counting); err != nil {
			t.Fatal(err)
		}
	}
	if reads != releases-1 {
		t.Errorf("it read the history %d times", reads)
	}
	if _, err := release.Callable(l.tool, 0, ""); !errors.Is(err, contracts.ArtifactRevoked) ||
		!strings.Contains(err.Error(), `"unsafe". There is no earlier release`) {
		t.Errorf("a call gets %v", err)
	}
}

func TestFallBackChangesNothingIfTheHistoryCannotBeRead(t *testing.T) {
	l := &ledger{tool: release.NewTool("f")}
	if err := errors.Join(l.ship("a"), l.ship("b")); err != nil {
		t.Fatal(err)
	}
	away := func(int) (contracts.Release, error) { return contracts.Release{}, contracts.Unavailable }
	next, err := release.FallBack(l.tool, contracts.Revocation{Artifact: "b", Reason: "unsafe"}, away, whole, now)
	if !errors.Is(err, contracts.Unavailable) || !slices.Equal(next.Revoked, l.tool.Revoked) {
		t.Errorf("got %+v, %v", next, err)
	}
}

func whole(contracts.Tool, digest.Digest) (bool, error) { return true, nil }
