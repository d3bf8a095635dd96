package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/qilbee-tools/platform/contracts"
)

// A long answer is shown from contextBytes before its first difference, for excerptBytes.
const contextBytes, excerptBytes = 60, 200

// explainChanges prints a replay's smallest changes, and the new answers for inputs on which the release fails.
func (a *app) explainChanges(found contracts.ReplayFindings) {
	for _, change := range found.Changes {
		a.explainChange("the answer to call %s changes", change)
	}
	if more := found.Changed - len(found.Changes); more > 0 && len(found.Changes) > 0 {
		a.say("and %s\n", count(more, "more changed answer"))
	}
	for _, change := range found.Failed {
		a.explainChange("the release fails on the input of call %s; check the new answer", change)
	}
}

func (a *app) explainChange(title string, change contracts.AnswerChange) {
	a.say(title, oneLine(change.Call))
	if change.Erased {
		a.say("  it has since been erased\n")
		return
	}
	if change.Large {
		a.say("  input: too large to show: qilbee status %s --input", oneLine(change.Call))
	} else {
		a.say("  input: %s", briefWithFiles(change.Input))
	}
	at := firstDifference(compactJSON(change.Old.Output), compactJSON(change.New.Output))
	a.say("  old:   %s\n  new:   %s\n", describeAnswer(change.Old, at), describeAnswer(change.New, at))
}

// describeAnswer writes an answer on one line. Of a long output, it keeps the part around an offset.
func describeAnswer(answer contracts.Answer, at int) string {
	switch {
	case answer.Error != nil:
		return fmt.Sprintf("%s: %.*s", oneLine(answer.Error.Code), briefBytes, oneLine(answer.Error.Message))
	case answer.Output != nil:
		return excerpt(compactJSON(answer.Output), at)
	case answer.Call != "":
		return "see qilbee status " + oneLine(answer.Call)
	}
	return "none"
}

func compactJSON(value json.RawMessage) string {
	compact := jsontext.Value(value).Clone()
	_ = compact.Compact()
	return string(compact)
}

func firstDifference(a, b string) (at int) {
	for at < min(len(a), len(b)) && a[at] == b[at] {
		at++
	}
	return at
}

func excerpt(text string, at int) string {
	start := 0
	if at > excerptBytes-contextBytes {
		start = at - contextBytes
	}
	end := min(len(text), start+excerptBytes)
	shown := strings.ToValidUTF8(text[start:end], "")
	if start > 0 {
		shown = "..." + shown
	}
	if end < len(text) {
		shown += "..."
	}
	if end-start < len(text) {
		shown += fmt.Sprintf(" (%d bytes)", len(text))
	}
	return shown
}

// explainRefusedChanges prints the changes for which a publish was refused, if it was, and the key may see them.
func (a *app) explainRefusedChanges(err error) {
	if refusal, ok := errors.AsType[*contracts.Error](err); ok && refusal.Replay != nil {
		a.explainReplay(*refusal.Replay)
	}
}

func (a *app) explainReplay(r contracts.Replay) {
	if r.Findings != nil {
		a.explainChanges(*r.Findings)
	}
	a.say("%s", describeReplay(r))
}

// describeReplay says in one line what a replay found.
func describeReplay(r contracts.Replay) string {
	switch {
	case r.Outcome == contracts.ReplaySkipped:
		return "not replayed: " + oneLine(r.Reason)
	case r.Outcome == contracts.ReplayRunning:
		return fmt.Sprintf("replay %d is running", r.Number)
	case r.Number == 0:
		return "there was nothing to replay"
	}
	text := fmt.Sprintf("replayed recent calls against release %d: %s", r.Release, r.Outcome)
	if r.Findings != nil {
		text = fmt.Sprintf("replayed %s against release %d: %s",
			count(r.Findings.Replayed(), "input"), r.Release, describeCounts(r.Findings.ReplayCounts))
	}
	if r.AcceptedBy != "" {
		text += "; " + r.AcceptedBy + " accepted the changes"
	}
	return text
}

func describeCounts(c contracts.ReplayCounts) string {
	text := fmt.Sprintf("%d changed, %d noisy, %d skipped", c.Changed, c.Noisy, c.Skipped)
	add := func(n int, what string) {
		if n > 0 {
			text += fmt.Sprintf(", %d %s", n, what)
		}
	}
	add(c.Failing, "that the release fails")
	add(c.Covered, "left to the cases")
	add(c.Unknown, "with no known outcome")
	return text
}
