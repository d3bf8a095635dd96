package console

import (
	"errors"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/canary"
)

// An offer is what the visitor may do with a decision that can be published.
type offer struct {
	// Barred is why the policy needs another person to publish it.
	Barred string
	// Breaking and Undoing are whether publishing must allow that.
	Breaking, Undoing bool
	// CanaryID is set if it can start as a canary.
	CanaryID string
}

func (offer) MaxPercent() int { return contracts.MaxCanaryPercent }

func (v *visit) offerOf(e contracts.Evaluation, p proposal, a answers) (o offer) {
	o.Barred = v.barred(e, p.policy, a)
	// A key without read learns of these from a refusal. A later one must not take away an earlier one's box.
	o.Breaking = len(p.Breaks) > 0 || errors.Is(v.refusal, contracts.BreakingChange) || v.Sent("allow_breaking")
	o.Undoing = v.Sent("allow_undo") ||
		(errors.Is(v.refusal, contracts.ReleaseMismatch) && strings.Contains(v.refusal.Error(), "would undo"))
	if d := p.Development; d != nil && d.Undoes > 0 && p.tool.Latest != e.Candidate {
		o.Undoing = true
	}
	if !o.Breaking && canary.CheckStart(p.tool) == nil {
		o.CanaryID = client.NewID()
	}
	return o
}

func (v *visit) barred(e contracts.Evaluation, policy contracts.PolicySpec, a answers) string {
	switch own := e.Proposer == v.Me.Subject; {
	case own && policy.SeparatePublisher:
		return "You pushed this revision, and the policy needs someone else to publish it."
	case own && policy.SeparateAcceptor && a.NeedAccepting():
		return "You pushed this revision, and the policy needs someone else to accept its changed answers."
	}
	return ""
}

// Sent reports whether a form that was just refused had a field.
func (v *visit) Sent(name string) bool { return v.refusal != nil && v.r.PostForm.Has(name) }

// publishRequest accepts only the replay that the page showed.
func (v *visit) publishRequest() contracts.PublishRequest {
	request := contracts.PublishRequest{
		Decision:      v.r.PathValue("id"),
		AllowBreaking: v.Field("allow_breaking") != "",
		AllowUndo:     v.Field("allow_undo") != "",
	}
	if number, err := v.number("accept_replay"); err == nil && number > 0 {
		request.AcceptChanges, request.Replay = true, number
	}
	return request
}

// publish needs no ID of its own: a decision becomes a release at most once.
func publish(v *visit) error {
	published, err := v.api.Publish(v.ctx, v.Field("tool"), v.publishRequest())
	if err != nil || !v.Can(contracts.CanRead) {
		return v.backToDecision(err)
	}
	return v.redirectToRelease(published)
}

func startCanary(v *visit) error {
	percent, err := v.number("percent")
	if err == nil {
		err = contracts.CheckID(v.Field("canary"))
	}
	if err == nil {
		request := contracts.CanaryRequest{PublishRequest: v.publishRequest(), Percent: percent}
		_, err = v.api.StartCanary(v.ctx, v.Field("tool"), v.Field("canary"), request)
	}
	if err != nil || !v.Can(contracts.CanRead) {
		return v.backToDecision(err)
	}
	return v.redirect(v.Link("tools", v.Field("tool"), "health"))
}

func decline(v *visit) error {
	_, err := v.api.Decline(v.ctx, v.r.PathValue("id"), v.Field("reason"))
	return v.backToDecision(err)
}

func (v *visit) backToDecision(refusal error) error {
	return v.returnTo("decisions", showDecision, refusal)
}

// redirectToRelease goes to the tool, whose page announces the release only if it is the current one.
func (v *visit) redirectToRelease(r contracts.Release) error {
	return v.redirect(v.Link("tools", r.Tool) + "?released=" + strconv.Itoa(r.Number))
}
