package console

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/plaintext"
)

func plain(spans []span) (text string) {
	for _, s := range spans {
		text += s.Text
	}
	return text
}

func TestColouringChangesNoText(t *testing.T) {
	pieces := rapid.SampledFrom(
		[]string{"def ", "f", `"""`, `"`, "'", "f'{", "}", "#", "\n", "\r", "\x00", "\u202e", "é", `\`, "1e5", " "},
	)
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOf(pieces).Draw(t, "source"), "")
		var lines []string
		for _, line := range colour(rapid.SampledFrom([]string{"python", "json"}).Draw(t, "language"), source+".") {
			lines = append(lines, plain(line))
		}
		want := plaintext.Escape(strings.ReplaceAll(source, "\r\n", "\n")) + "."
		if got := strings.Join(lines, "\n"); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestADiffShowsEachLineUnderItsNumber(t *testing.T) {
	texts := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "a\n", "a\n", "a\n", "b\n", "c", "\n"}), 0, 60)
	rapid.Check(t, func(t *rapid.T) {
		before, after := strings.Join(texts.Draw(t, "before"), ""), strings.Join(texts.Draw(t, "after"), "")
		lines, err := diff("", before, after)
		if err != nil || (before == after) != (len(lines) == 0) {
			t.Fatal(lines, err)
		}
		for _, line := range lines {
			for i, number := range []int{line.Before, line.After} {
				if number > 0 && strings.Split([]string{before, after}[i], "\n")[number-1] != plain(line.Spans) {
					t.Fatalf("%+v is not that line", line)
				}
			}
		}
	})
}

func TestTheScoreboardAgreesWithACountOfEveryCase(t *testing.T) {
	grades := []contracts.Grade{contracts.GradePassed, contracts.GradeFailed, contracts.GradeUnknown}
	rapid.Check(t, func(t *rapid.T) {
		e := contracts.Evaluation{
			Cases:    rapid.IntRange(1, 40).Draw(t, "cases"),
			Decision: &contracts.Decision{Results: "some", Baseline: new(contracts.Tally)},
		}
		var want scoreboard
		var notPassed []contracts.CaseReport
		for range e.Cases {
			ours, theirs := rapid.IntRange(0, 2).Draw(t, "candidate"), rapid.IntRange(0, 2).Draw(t, "baseline")
			*[]*int{&e.Decision.Baseline.Passed, &e.Decision.Baseline.Failed, &e.Decision.Baseline.Unknown}[theirs]++
			*[][]*int{{&want.Ties, &want.Wins, &want.Unknown}, {&want.Losses, &want.Ties, &want.Unknown}, {&want.Unknown, &want.Unknown, &want.Unknown}}[ours][theirs]++
			if ours > 0 {
				notPassed = append(notPassed, contracts.CaseReport{
					CaseResult: contracts.CaseResult{
						Candidate: contracts.CaseRun{Grade: grades[ours]},
						Baseline:  &contracts.CaseRun{Grade: grades[theirs]},
					},
				})
			}
		}
		got := scoreVisible(e, notPassed)
		if *got != want {
			t.Fatalf("got %+v, want %+v", *got, want)
		}
	})
}

func TestNoLineOfDescentPassesThroughABox(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var h history
		for i := range rapid.IntRange(1, drawnHistory).Draw(t, "revisions") {
			revision := contracts.Artifact{Digest: digest.Digest(fmt.Sprint(i)), PushedAt: time.Unix(int64(i), 0)}
			revision.Parent = digest.Digest(fmt.Sprint(rapid.IntRange(-1, i-1).Draw(t, "parent")))
			h.Revisions.Items = slices.Insert(h.Revisions.Items, 0, revision)
			if rapid.Bool().Draw(t, "released") {
				released := contracts.Release{
					Number:     len(h.Releases.Items) + 1,
					Artifact:   rapid.SampledFrom(h.Revisions.Items).Draw(t, "which").Digest,
					ReleasedAt: revision.PushedAt,
				}
				h.Releases.Items = slices.Insert(h.Releases.Items, 0, released)
			}
		}
		drawn := drawLineage(h)
		for i, box := range drawn.Revisions {
			parent := slices.IndexFunc(drawn.Revisions, func(b revisionBox) bool { return b.Digest == box.Parent })
			if parent >= 0 &&
				slices.ContainsFunc(drawn.Revisions[parent+1:i], func(b revisionBox) bool { return b.Y == box.Y }) {
				t.Fatalf("a box is in the way of %+v", box)
			}
		}
		for i := 1; i < len(drawn.Releases); i++ {
			if drawn.Releases[i].X <= drawn.Releases[i-1].X {
				t.Fatalf("release %d is not to the right of the one before", i+1)
			}
		}
	})
}
