package cli

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// hintRejected suggests why an evaluation did not accept its candidate, if the key can read that.
func (a *app) hintRejected(ctx context.Context, evaluated evaluationReport) {
	if evaluated.Verdict == contracts.VerdictIncomplete {
		a.note("hint: nothing was decided about %s, so the same command can be run again", evaluated.Tool)
	}
	if evaluated.Verdict != contracts.VerdictRejected {
		return
	}
	candidate, err := a.client.Artifact(ctx, evaluated.Tool, string(evaluated.Candidate))
	if err != nil {
		return
	}
	if len(candidate.Secrets) > 0 && len(candidate.Hosts) == 0 && !evaluated.Live() {
		a.note("hint: %s ran without its secrets; with no hosts, an evaluation gets them only with --live-eval",
			evaluated.Tool)
	}
	if slices.ContainsFunc(evaluated.Failures, lacksExchanges) {
		a.note(`hint: an evaluation sends no request, and answers each from its case's "http"; ` +
			"write that, or record it with: qilbee try FILE INPUT --record --save CASES")
	}
	var results []contracts.Result
	for _, report := range evaluated.Failures {
		if report.Actual != nil {
			results = append(results, *report.Actual)
		}
	}
	a.hint(ctx, candidate, results...)
}

// lacksExchanges reports whether a case with no exchanges failed on an HTTP request.
func lacksExchanges(report contracts.CaseReport) bool {
	isHTTP := func(unexpected contracts.UnexpectedRequest) bool { return unexpected.Made.Method != http.MethodConnect }
	return report.Case.HTTP == nil && report.Actual != nil && slices.ContainsFunc(unexpectedIn(*report.Actual), isHTTP)
}

// hint says which flags a revision that failed may be lacking.
func (a *app) hint(ctx context.Context, candidate contracts.Artifact, results ...contracts.Result) {
	dropped := a.droppedFlags(ctx, candidate)
	if dropped != "" {
		a.note("hint: the released %s also has: %s", candidate.Tool, dropped)
	}
	var refused []string
	for _, result := range results {
		if result.Hosts != nil {
			refused = append(refused, result.Hosts.Refused...)
		}
	}
	slices.Sort(refused)
	for _, host := range slices.Compact(refused) {
		a.hintRefused(candidate, host)
	}
	for _, lack := range lacksOf(candidate, results...) {
		a.note("hint: %s %s", candidate.Tool, lack)
	}
}

// lacksOf says which hosts and secrets a revision seems to need, and does not ask for.
func lacksOf(candidate contracts.Artifact, results ...contracts.Result) (lacks []string) {
	l := language.Of(candidate.Runtime)
	if len(candidate.Hosts) == 0 && couldNotConnect(l, results) {
		lacks = append(lacks, "has no network; give it --allow-host HOST")
	}
	for _, result := range results {
		if result.Error == nil || l.UnsetVariable == nil {
			continue
		}
		found := l.UnsetVariable.FindStringSubmatch(result.Error.Traceback)
		if found != nil && !slices.Contains(candidate.Secrets, found[1]) {
			lacks = append(lacks, "has no variable "+found[1]+"; if that is a secret, give it --secret "+found[1])
		}
	}
	return contracts.Union(lacks)
}

func (a *app) hintRefused(candidate contracts.Artifact, host string) {
	// The tool chose this text, so it is offered as a flag only if it is a host.
	switch clean, err := contracts.CleanHost(host); {
	case err != nil:
		a.note("hint: %s was refused %.100q, which is not a host", candidate.Tool, host)
	case slices.Contains(candidate.Hosts, clean):
		a.note("hint: %s was refused %s, which it lists; "+
			"if that has a private address, add --allow-host ADDRESS:PORT too", candidate.Tool, clean)
	default:
		a.note("hint: %s was refused a host; if it should reach that, add --allow-host %s", candidate.Tool, clean)
	}
}

// droppedFlags are those that would give a candidate the hosts and secrets of the current release.
func (a *app) droppedFlags(ctx context.Context, candidate contracts.Artifact) string {
	tool, err := a.client.Tool(ctx, candidate.Tool)
	if err != nil || tool.Release == nil {
		return ""
	}
	released, err := a.client.Artifact(ctx, tool.Name, string(tool.Release.Artifact))
	if err != nil {
		return ""
	}
	var flags []string
	lacking := func(flag string, had, has []string) {
		for _, value := range had {
			if !slices.Contains(has, value) {
				flags = append(flags, flag, value)
			}
		}
	}
	lacking("--allow-host", released.Hosts, candidate.Hosts)
	lacking("--secret", released.Secrets, candidate.Secrets)
	return strings.Join(flags, " ")
}

func couldNotConnect(l language.Language, results []contracts.Result) bool {
	isNetworkError := func(class string) bool { return slices.Contains(l.NetworkErrors, class) }
	return slices.ContainsFunc(results, func(result contracts.Result) bool {
		isInMessage := func(text string) bool { return strings.Contains(result.Error.Message, text) }
		return result.Error != nil && (slices.ContainsFunc(l.NetworkMessages, isInMessage) ||
			slices.ContainsFunc(result.Error.Exception, isNetworkError))
	})
}
