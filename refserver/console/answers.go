package console

import (
	"errors"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/replay"
)

// answers is what a decision's latest replay found. With no Outcome, it has had none.
type answers struct {
	contracts.Replay
	Err      error
	CanStart bool
}

func (v *visit) answersOf(e contracts.Evaluation, p proposal) (a answers) {
	if refusal, ok := errors.AsType[*contracts.Error](v.refusal); ok && refusal.Replay != nil {
		a.Replay = *refusal.Replay
	} else if a.Replay, a.Err = v.api.LastReplay(v.ctx, e.ID); errors.Is(a.Err, contracts.NotFound) {
		a.Err = nil
	}
	if !e.Disposition.State.Publishable() {
		return a
	}
	// A replay that runs nothing leaves no record.
	if reason := whySkipped(e, p); reason != "" {
		return answers{Replay: contracts.Replay{Outcome: contracts.ReplaySkipped, Reason: reason}}
	}
	if a.Outcome == "" && v.Field("replayed") == "nothing" {
		a.Outcome = contracts.ReplayUnchanged
	}
	// One that changed answers stands until it is accepted or grows old, so there is no use in repeating it.
	repeatable := a.Outcome != contracts.ReplayRunning && a.Outcome != contracts.ReplayChanged
	a.CanStart = repeatable && v.Can(contracts.CanEvaluate, contracts.CanPublish)
	return a
}

func whySkipped(e contracts.Evaluation, p proposal) string {
	current := &p.Baseline.Tree
	if e.Baseline == "" || e.EarlierRelease > 0 {
		current = nil
	}
	return replay.WhySkipped(p.policy, current, p.Candidate.Tree)
}

// NeedAccepting reports whether publishing is refused unless it accepts this replay.
func (a answers) NeedAccepting() bool {
	return a.AcceptedBy == "" && (a.Outcome == contracts.ReplayChanged || a.Outcome == contracts.ReplayIncomplete)
}

func (a answers) Tone() string {
	switch {
	case a.Outcome == contracts.ReplayChanged, a.Outcome == contracts.ReplayIncomplete:
		return "warn"
	case a.Outcome == contracts.ReplayRunning:
		return "busy"
	case a.Outcome == contracts.ReplayUnchanged && a.Number > 0:
		return "good"
	}
	return "plain"
}

// A shownChange is a changed answer, with where its two outputs part if it has both.
type shownChange struct {
	contracts.AnswerChange
	Difference *difference
}

func showChange(change contracts.AnswerChange) shownChange {
	return shownChange{change, hiddenDifference(change.Old.Output, change.New.Output, replay.SameOutput)}
}

func startReplay(v *visit) error {
	page := v.Link("decisions", v.r.PathValue("id"))
	started, err := v.api.StartReplay(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return v.backToDecision(err)
	}
	if started.Number == 0 && started.Outcome == contracts.ReplayUnchanged {
		page += "?replayed=nothing"
	}
	return v.redirect(page)
}
