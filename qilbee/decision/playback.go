package decision

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// shownRunes bounds each URL, body and reason in a note.
const shownRunes = 300

// checkPlayback compares the requests of a tree of calls, whose root comes first, with a case's (E6). It returns
// the first mismatch, if any, and whether every call is proven to have run under the case's conditions.
func checkPlayback(c contracts.Case, calls []contracts.Receipt) (mismatch string, proven bool) {
	ranUnder := calls[0].ConditionsDigest
	if !mayRunUnder(c.Conditions, ranUnder) {
		return "", false
	}
	answered := make([]int, len(c.HTTP))
	for _, call := range calls {
		var played contracts.Playback
		if call.Playback != nil {
			played = *call.Playback
		}
		if played.Conditions != ranUnder {
			return "", false
		}
		for _, position := range played.Answered {
			if position < 0 || position >= len(answered) {
				return "", false
			}
			answered[position]++
		}
		if mismatch == "" && len(played.Unexpected) > 0 {
			mismatch = describeUnexpected(played.Unexpected[0], c.HTTP)
		}
	}
	if mismatch == "" {
		mismatch = checkEffects(c.HTTP, answered)
	}
	return mismatch, true
}

// mayRunUnder allows for the empty list from which a case with no http is played back.
func mayRunUnder(c contracts.Conditions, ranUnder digest.Digest) bool {
	sum, err := c.Digest()
	if err == nil && sum != ranUnder && c.HTTP == nil {
		c.HTTP = []contracts.Exchange{}
		sum, err = c.Digest()
	}
	return err == nil && sum == ranUnder
}

// checkEffects names the first effect that was skipped or repeated. Identical requests
// count together, since calls that run side by side cannot know which the other has used.
func checkEffects(exchanges []contracts.Exchange, answered []int) string {
	type count struct{ expected, made int }
	counts, keys := map[digest.Digest]count{}, make([]digest.Digest, len(exchanges))
	for i, exchange := range exchanges {
		if exchange.Request.HasEffect() {
			keys[i], _ = digest.Of(exchange.Request) // as part of the conditions, it has a digest
			counts[keys[i]] = count{counts[keys[i]].expected + 1, counts[keys[i]].made + answered[i]}
		}
	}
	for i, key := range keys {
		switch n, request := counts[key], exchanges[i].Request; {
		case n.made == n.expected:
		case n.made == 0:
			return "it skipped the request " + describeRequest(request)
		case n.made < n.expected:
			return fmt.Sprintf("it made only %d of the %d requests %s", n.made, n.expected, describeRequest(request))
		default:
			return "it repeated the request " + describeRequest(request)
		}
	}
	return ""
}

func describeUnexpected(u contracts.UnexpectedRequest, exchanges []contracts.Exchange) string {
	note := fmt.Sprintf("it made the unexpected request %s (%s)", describeRequest(u.Made), printable(u.Reason))
	switch {
	case u.Nearest != nil && *u.Nearest >= 0 && *u.Nearest < len(exchanges):
		note += "; the nearest expected is " + describeRequest(exchanges[*u.Nearest].Request)
	case exchanges == nil:
		note += `; the case has no "http": write one, or record one with qilbee try --record`
	}
	return note
}

func describeRequest(r contracts.ExchangeRequest) string {
	line := printable(strings.TrimSpace(r.Method + " " + r.URL))
	switch {
	case r.JSON != nil:
		compact, _ := strictjson.Marshal(r.JSON)
		return line + " " + printable(string(compact))
	case r.Text != "":
		return line + " " + printable(strconv.Quote(r.Text))
	case len(r.Base64) > 0:
		return fmt.Sprintf("%s with %d bytes", line, len(r.Base64))
	}
	return line
}

// printable cuts a tool's text, and keeps it from breaking the line or steering a terminal.
func printable(text string) string {
	cut := fmt.Sprintf("%.*s", shownRunes, text)
	if len(cut) < len(text) {
		cut += "..."
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, cut)
}
