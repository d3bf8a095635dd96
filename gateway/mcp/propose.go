package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/canary"
)

// These keep a rejection from flooding an agent's context.
const shownFailures, shownRequests, shownBytes = 5, 2, 2000

type proposeArguments struct {
	Name        string            `json:"name"`
	Source      string            `json:"source"`
	File        string            `json:"file"`
	Modules     contracts.Modules `json:"modules"`
	Cases       []contracts.Case  `json:"cases"`
	Description string            `json:"description"`
	Function    string            `json:"function"`
	Packages    []string          `json:"packages"`
	Hosts       []string          `json:"hosts"`
	Secrets     []string          `json:"secrets"`
	NoInherit   bool              `json:"no_inherit"`
	Artifact    string            `json:"artifact"`
	Reason      string            `json:"reason"`
	ID          string            `json:"proposal_id"`

	AcceptChanges bool `json:"accept_changes"`
	ReplaceCases  bool `json:"replace_cases"`
	Canary        *int `json:"canary"`
}

// proposal is how far a revision got: pushed, evaluating, a verdict, declined, publishing, canary, or released.
type proposal struct {
	Tool     string         `json:"tool"`
	Stage    string         `json:"stage"`
	ID       string         `json:"proposal_id,omitzero"`
	Artifact digest.Digest  `json:"artifact_digest,omitzero"`
	Decision string         `json:"decision,omitzero"`
	Reason   string         `json:"reason,omitzero"`
	Failures []failedCase   `json:"failures,omitzero"`
	Release  int            `json:"release,omitzero"`
	Replay   *replaySummary `json:"replay,omitzero"`
	Next     string         `json:"next"`

	Inherited contracts.Inheritance `json:"inherited,omitzero"`
	Notes     []string              `json:"notes,omitzero"`
}

type failedCase struct {
	Case   any    `json:"case"`
	Output any    `json:"output,omitzero"`
	Error  string `json:"error,omitzero"`
	Logs   string `json:"logs,omitzero"`
	// Reason says why a case failed other than on its output, as when it skipped a request.
	Reason     string              `json:"reason,omitzero"`
	Unexpected []unexpectedRequest `json:"unexpected_requests,omitzero"`
	Hints      []string            `json:"hints,omitzero"`
}

type unexpectedRequest struct {
	Made    any    `json:"made"`
	Nearest any    `json:"nearest_expected,omitzero"`
	Reason  string `json:"reason"`
}

func (s Server) propose(ctx context.Context, a proposeArguments) (any, error) {
	me, err := s.Client.Me(ctx)
	if err != nil {
		return nil, err
	}
	if a.Canary != nil {
		if err := canary.CheckPercent(*a.Canary); err != nil {
			return nil, err
		}
	}
	request := contracts.EvaluationRequest{
		Tool:         a.Name,
		Artifact:     a.Artifact,
		Cases:        a.Cases,
		ReplaceCases: a.ReplaceCases,
		Reason:       a.Reason,
	}
	switch {
	case (a.Source == "") == (a.Artifact == ""):
		return nil, contracts.InvalidRequest.Errorf("give either a source or an artifact")
	case a.Source == "" && len(a.Modules) > 0:
		return nil, contracts.InvalidRequest.Errorf("modules go with a source, and a stored artifact has its own")
	case a.Source != "":
		request.Push = &contracts.PushRequest{
			Source: a.Source, File: a.File, Modules: a.Modules, Function: a.Function, Description: a.Description,
			Packages: a.Packages, Hosts: a.Hosts, Secrets: a.Secrets, NoInherit: a.NoInherit,
		}
		request.Doctests = len(a.Cases) == 0
		if a.File == "" {
			request.Push.File = s.fileToKeep(ctx, a.Name)
		}
	}
	if request.Push != nil && !me.Can(contracts.CanEvaluate) {
		pushed, err := s.Client.Push(ctx, a.Name, *request.Push)
		next := fmt.Sprintf("It is stored and not released, and its cases are not stored. "+
			"Give them to someone whose key has evaluate, to run: qilbee eval %s --artifact %s --cases FILE",
			a.Name, pushed.Digest.Short())
		return proposal{
			Tool:      a.Name,
			Stage:     "pushed",
			Artifact:  pushed.Digest,
			Inherited: pushed.Inherited,
			Notes:     pushed.Notes,
			Next:      next,
		}, err
	}
	a.ID = cmp.Or(a.ID, client.NewID())
	return s.evaluate(ctx, me, a, request)
}

func (s Server) evaluate(
	ctx context.Context, me contracts.Principal, a proposeArguments, request contracts.EvaluationRequest,
) (any, error) {
	deadline := time.Now().Add(maxWait)
	e, err := s.Client.Evaluate(ctx, a.ID, request)
	started, inherited, notes := err == nil, e.Inherited, e.Notes
	for err == nil && e.Decision == nil && time.Now().Before(deadline) {
		e, err = s.Client.Evaluation(ctx, e.ID, time.Until(deadline))
	}
	p := proposal{Tool: request.Tool, Stage: "evaluating", Artifact: e.Candidate, Inherited: inherited, Notes: notes}
	switch {
	case err != nil && !started && !errors.Is(err, contracts.OutcomeUnknown):
		return nil, err
	case e.Decision == nil:
		p.ID = a.ID
		p.Next = "There is no verdict yet. Call propose_tool again with the same arguments and this proposal_id."
		return errorResult(p), nil
	}
	p.Stage, p.Decision = string(e.Decision.Verdict), e.ID
	if e.Declined() {
		p.Stage, p.Reason, p.Next = string(contracts.DecisionDeclined), e.Disposition.Reason, afterDecline
		return errorResult(p), nil
	}
	if e.Decision.Verdict == contracts.VerdictAccepted {
		return s.publish(ctx, me, a, p), nil
	}
	p.Reason = e.Decision.Reason
	p.Next = "It is not released. Fix what the reason and the failures show, and propose it again with all its cases."
	p.Failures, err = s.failures(ctx, e.ID)
	switch {
	case e.Decision.Verdict != contracts.VerdictRejected:
		p.Next = "The evaluation reached no verdict on the source, which is not released. " +
			"You may propose it again unchanged, with no proposal_id."
	case len(p.Failures) == 0 && (e.HiddenSuite != "" || e.Attempt > 0):
		p.Reason = "it fell short on cases that are hidden from you"
		p.Next = "It is not released, and you will be told no more. Propose it again only with a real improvement."
	case len(p.Failures) > 0 && e.BaselineRelease > 0 && !a.ReplaceCases:
		p.Next += " If a failing case is an earlier one of the tool's, and is itself wrong: " +
			s.authorityOf(me).afterWrongCase()
	}
	if e.Attempt > 0 {
		p.Next += " Each attempt makes the next harder to pass."
	}
	return errorResult(p), err
}

func (s Server) failures(ctx context.Context, decision string) (failed []failedCase, err error) {
	for report, err := range s.Client.Cases(ctx, decision, true) {
		if err != nil || len(failed) == shownFailures {
			return failed, err
		}
		actual := *cmp.Or(report.Actual, &contracts.Result{Error: &contracts.Failure{Message: report.Candidate.Note}})
		f := failedCase{Case: brief(report.Case), Logs: tail(actual.Logs)}
		if actual.Error != nil {
			f.Error = tail(cmp.Or(actual.Error.Traceback, actual.Error.Message))
		} else {
			f.Output = brief(actual.Output)
		}
		f.Unexpected = unexpectedRequests(report.Case, actual.Playback)
		if report.Actual != nil && f.Unexpected == nil {
			f.Reason = report.Candidate.Note
		}
		if actual.Hosts != nil {
			f.Hints = actual.Hosts.Hints
		}
		failed = append(failed, f)
	}
	return failed, nil
}

func unexpectedRequests(c contracts.Case, playback *contracts.Playback) (shown []unexpectedRequest) {
	if playback == nil {
		return nil
	}
	for _, unexpected := range playback.Unexpected[:min(len(playback.Unexpected), shownRequests)] {
		request := unexpectedRequest{Made: brief(unexpected.Made), Reason: unexpected.Reason}
		if at := unexpected.Nearest; at != nil && *at >= 0 && *at < len(c.HTTP) {
			request.Nearest = brief(c.HTTP[*at].Request)
		}
		shown = append(shown, request)
	}
	return shown
}

func brief(value any) any {
	if encoded, err := json.Marshal(value); err != nil || len(encoded) > shownBytes {
		return fmt.Sprintf("%d bytes of JSON that start with %.*s", len(encoded), shownBytes, encoded)
	}
	return value
}

func tail(text string) string {
	runes := []rune(text)
	return string(runes[max(0, len(runes)-shownBytes):])
}
