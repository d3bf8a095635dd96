package console

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/release"
)

const shownFailures = 20

type decisionPage struct {
	contracts.Evaluation
	Visible  *scoreboard
	Failures listing[contracts.CaseReport]
	// Holdout and Bound exist only for a key with audit, which alone is sent their figures (R6).
	Holdout *scoreboard
	Bound   *boundChart
	Changes *part[changes]

	// Published is the release that it became. Stale is why it no longer can.
	Published int
	Stale     error
	// Breaking is whether a publish was just refused because it would break callers.
	Breaking bool
	// Replay is the latest, if the decision can be published and has had one.
	Replay *contracts.Replay
}

func (p decisionPage) Reason() string {
	return cmp.Or(cmp.Or(p.Hidden, new(contracts.Hidden)).Reason, p.Decision.Reason)
}

func (p decisionPage) Publishable() bool {
	return p.Decision != nil && p.Decision.Verdict == contracts.VerdictAccepted && p.Published == 0 && p.Stale == nil
}

// ChangesAnswers reports whether publishing needs the replay's changes to be accepted.
func (p decisionPage) ChangesAnswers() bool {
	return p.Replay != nil && p.Replay.Outcome == contracts.ReplayChanged
}

func showDecision(v *visit) error {
	e, err := v.api.Evaluation(v.ctx, v.r.PathValue("id"), 0)
	if err != nil {
		return err
	}
	// A later refusal must not take away the box that an earlier one asked for.
	breaking := errors.Is(v.refusal, contracts.BreakingChange) || (v.refusal != nil && v.Field("allow_breaking") != "")
	page := decisionPage{Evaluation: e, Breaking: breaking}
	if e.Decision == nil {
		v.autoRefresh()
	} else {
		page.Visible, page.Failures = scoreVisible(e, v.api.Cases(v.ctx, e.ID, true))
	}
	if e.Hidden != nil && e.Hidden.Statistics != nil {
		s := *e.Hidden.Statistics
		page.Holdout, page.Bound = &scoreboard{Wins: s.Wins, Losses: s.Losses, Ties: s.Ties}, new(drawBound(s))
	}
	if v.Can(contracts.CanRead) {
		page.Changes = new(read(v.changesBetween(e.Tool, e.Baseline, e.Candidate)))
		if page.Publishable() {
			page.Published, page.Stale = v.previewPublish(e)
		}
	}
	if page.Publishable() && e.BaselineRelease > 0 {
		page.Replay = v.latestReplay(e.ID)
	}
	return v.show("decision", "Decision on "+e.Tool, page)
}

// latestReplay is nil if none can be read. Publishing is then refused with the replay, should that matter.
func (v *visit) latestReplay(decision string) *contracts.Replay {
	if refusal, ok := errors.AsType[*contracts.Error](v.refusal); ok && refusal.Replay != nil {
		return refusal.Replay
	}
	if replay, err := v.api.LastReplay(v.ctx, decision); err == nil {
		return &replay
	}
	return nil
}

// previewPublish asks the rule itself, so that the page offers nothing that is sure to be refused.
func (v *visit) previewPublish(e contracts.Evaluation) (published int, stale error) {
	tool, err := v.api.Tool(v.ctx, e.Tool)
	if err != nil {
		return 0, err
	}
	policy, err := v.api.Policy(v.ctx, e.Tool)
	if err != nil {
		return 0, err
	}
	tool.Policy = policy.Policy
	next, err := release.Publish(tool, e, v.releasesOf(e.Tool), "", time.Time{})
	if errors.Is(err, contracts.AlreadyPublished) || (err == nil && release.Number(next) == release.Number(tool)) {
		return e.BaselineRelease + 1, nil
	}
	return 0, err
}

func (v *visit) releasesOf(tool string) release.History {
	return func(number int) (contracts.Release, error) { return v.api.Release(v.ctx, tool, number) }
}

// publish needs no ID of its own: a decision becomes a release at most once.
func publish(v *visit) error {
	request := contracts.PublishRequest{Decision: v.r.PathValue("id"), AllowBreaking: v.Field("allow_breaking") != ""}
	// Only the replay that the page showed is accepted.
	if number, err := strconv.Atoi(v.Field("accept_replay")); err == nil && number > 0 {
		request.AcceptChanges, request.Replay = true, number
	}
	published, err := v.api.Publish(v.ctx, v.Field("tool"), request)
	switch {
	case err != nil:
		v.refusal = err
		return showDecision(v)
	case !v.Can(contracts.CanRead):
		return v.redirect(v.Link("decisions", request.Decision) + "?released=" + strconv.Itoa(published.Number))
	}
	return v.redirectToRelease(published)
}

// redirectToRelease goes to the tool, whose page announces the release only if it is the current one.
func (v *visit) redirectToRelease(r contracts.Release) error {
	return v.redirect(v.Link("tools", r.Tool) + "?released=" + strconv.Itoa(r.Number))
}
