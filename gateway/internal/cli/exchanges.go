package cli

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// explainRequests shows why a case failed on its requests: each one that it lacks, beside the nearest that it has.
func (a *app) explainRequests(report contracts.CaseReport) {
	if report.Actual == nil {
		return
	}
	// The note repeats the first unexpected request, but it alone tells of a child's, or of one that was skipped.
	if note := report.Candidate.Note; note != "" && len(unexpectedIn(*report.Actual)) == 0 {
		a.say("  reason:   %s", oneLine(note))
	}
	for _, unexpected := range unexpectedIn(*report.Actual) {
		a.say("  made:     %s", describeRequest(unexpected.Made, briefBytes))
		if at := unexpected.Nearest; at != nil && *at >= 0 && *at < len(report.Case.HTTP) {
			a.say("  nearest:  %s (exchange %d)", describeRequest(report.Case.HTTP[*at].Request, briefBytes), *at+1)
		}
		a.say("  reason:   %s", oneLine(unexpected.Reason))
	}
	if report.Actual.Hosts != nil {
		for _, hint := range report.Actual.Hosts.Hints {
			a.say("  hint:     %s", oneLine(hint))
		}
	}
}

func unexpectedIn(result contracts.Result) []contracts.UnexpectedRequest {
	if result.Playback == nil {
		return nil
	}
	return result.Playback.Unexpected
}

// requestLines are what a receipt says of single requests, and the proxy's hints.
func requestLines(r contracts.Receipt) (lines []string) {
	for _, unexpected := range unexpectedIn(r.Result) {
		lines = append(lines, fmt.Sprintf("unexpected: %s: %s",
			describeRequest(unexpected.Made, briefBytes), oneLine(unexpected.Reason)))
	}
	if r.Hosts == nil {
		return lines
	}
	if len(r.Hosts.Requests) > 0 && (r.State == contracts.StateUnknown || r.State == contracts.StateAbandoned) {
		lines = append(lines, "it sent, or was about to send, at least these requests; an absent one proves nothing:")
		for _, sent := range r.Hosts.Requests {
			lines = append(lines, "  "+describeSent(sent))
		}
	}
	for _, hint := range r.Hosts.Hints {
		lines = append(lines, "hint: "+oneLine(hint))
	}
	return lines
}

func describeSent(sent contracts.SentRequest) string {
	if sent.Method == http.MethodConnect {
		return oneLine("a connection to " + sent.Host + ", whose requests were not read")
	}
	return oneLine(sent.Method + " " + sent.Host + sent.Path)
}

// describeRequest is one line, with at most limit bytes of the body.
func describeRequest(r contracts.ExchangeRequest, limit int) string {
	text := oneLine(r.Method+" "+r.URL) + describeMessage(r.Headers, r.Body, limit)
	if len(r.Ignore) > 0 {
		text += ", ignoring " + commas(r.Ignore)
	}
	return text
}

func describeResponse(r contracts.ExchangeResponse, limit int) string {
	if r.Error != "" {
		return oneLine(r.Error)
	}
	return strconv.Itoa(r.Status) + describeMessage(r.Headers, r.Body, limit)
}

func describeMessage(headers map[string]string, body contracts.Body, limit int) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		fmt.Fprintf(&text, " [%s]", oneLine(name+": "+headers[name]))
	}
	switch {
	case body.JSON != nil:
		text.WriteString(" " + cutJSON(body.JSON, limit))
	case len(body.Text) > limit:
		fmt.Fprintf(&text, " %q... (%d bytes)", strings.ToValidUTF8(body.Text[:limit], ""), len(body.Text))
	case body.Text != "":
		fmt.Fprintf(&text, " %q", body.Text)
	case len(body.Base64) > 0:
		fmt.Fprintf(&text, " (%s of binary data)", count(len(body.Base64), "byte"))
	}
	return text.String()
}
