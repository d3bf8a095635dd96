package console

import (
	"cmp"

	"github.com/qilbee-tools/platform/contracts"
)

// A decisionPage is where a person reviews a revision.
type decisionPage struct {
	contracts.Evaluation
	Visible *scoreboard
	// Groups are the first few cases of each kind that it has.
	Groups []caseGroup
	// Holdout and Bound exist only for a key with audit, which alone is sent their figures (R6).
	Holdout *scoreboard
	Bound   *boundChart
	// Proposal needs a key with read.
	Proposal *part[proposal]
	Answers  answers
	// Offer is set if the decision can be published.
	Offer *offer
}

// Grounds are those of the verdict.
func (p decisionPage) Grounds() string {
	return cmp.Or(cmp.Or(p.Hidden, new(contracts.Hidden)).Reason, p.Decision.Reason)
}

func (p decisionPage) Added() int { return *cmp.Or(p.NewCases, new(int)) }

func (p decisionPage) Standing() standing { return standingOf(p.Evaluation) }

func showDecision(v *visit) error {
	e, err := v.api.Evaluation(v.ctx, v.r.PathValue("id"), 0)
	if err != nil {
		return err
	}
	page := decisionPage{Evaluation: e}
	if e.Decision != nil {
		page.Visible, page.Groups = v.casesOf(e)
	}
	if e.Hidden != nil && e.Hidden.Statistics != nil {
		s := *e.Hidden.Statistics
		page.Holdout, page.Bound = &scoreboard{Wins: s.Wins, Losses: s.Losses, Ties: s.Ties}, new(drawBound(s))
	}
	var known proposal
	if v.Can(contracts.CanRead) {
		page.Proposal = new(read(v.proposalOf(e)))
		known = page.Proposal.Value
	}
	if e.Disposition != nil {
		page.Answers = v.answersOf(e, known)
		if e.Disposition.State.Publishable() {
			page.Offer = new(v.offerOf(e, known, page.Answers))
		}
	}
	if e.Decision == nil || page.Answers.Outcome == contracts.ReplayRunning {
		v.autoRefresh()
	}
	return v.show("decision", "Review of "+e.Tool, page)
}

// A standing says in a word or two where a decision or a revision is now.
type standing struct{ Words, Tone string }

func standingOf(e contracts.Evaluation) standing {
	switch {
	case e.Decision == nil:
		return standing{"running", "busy"}
	case e.Disposition == nil:
		return standing{words(e.Decision.Verdict), tone(e.Decision.Verdict)}
	}
	shade := "plain"
	switch e.Disposition.State {
	case contracts.DecisionPublished:
		shade = "good"
	case contracts.DecisionWaiting, contracts.DecisionInCanary:
		shade = "busy"
	case contracts.DecisionDeclined, contracts.DecisionRevoked:
		shade = "bad"
	case contracts.DecisionCanaryEnded:
		shade = "warn"
	default:
	}
	return standing{words(e.Disposition.State), shade}
}
