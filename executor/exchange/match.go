package exchange

import (
	"bytes"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"encoding/hex"

	"github.com/qilbee-tools/platform/contracts"
)

// expectation is an exchange, ready to be compared with requests.
type expectation struct {
	contracts.Exchange
	used bool

	target      target
	asJSON      func() (any, bool)
	ignoresBody bool
	// inQuery and inBody are what is ignored there.
	inQuery, inBody []path
}

func newExpectation(exchange contracts.Exchange) expectation {
	e := expectation{Exchange: exchange}
	if address, err := url.Parse(exchange.Request.URL); err == nil {
		e.target = newTarget(address)
	}
	e.asJSON = sync.OnceValues(func() (any, bool) { return parseJSON(exchange.Request.JSON) })
	for _, ignored := range exchange.Request.Ignore {
		switch name, isParameter := strings.CutPrefix(ignored, "?"); {
		case ignored == contracts.IgnoreBody:
			e.ignoresBody = true
		case isParameter:
			e.inQuery = append(e.inQuery, path{name})
		default:
			e.inBody = append(e.inBody, slices.Collect(jsontext.Pointer(ignored).Tokens()))
		}
	}
	return e
}

// compare names the first difference, if there is one. The more alike the two are, the higher is likeness.
func (e expectation) compare(made *request) (likeness int, difference string) {
	const step = 1 << 10 // more than a path has segments in common
	wanted, got := e.target.segments(), made.target.segments()
	shared := 0
	for shared < min(len(wanted), len(got), step/2-1) && wanted[shared] == got[shared] {
		shared++
	}
	likeness = 2 * shared
	if made.method == e.Request.Method {
		likeness++
	}
	switch {
	case made.target.origin != e.target.origin:
		return likeness, differs("the host", made.target.origin, e.target.origin)
	case !slices.Equal(wanted, got):
		return step + likeness, differs("the path", made.target.path, e.target.path)
	case made.method != e.Request.Method:
		return 2 * step, differs("the method", made.method, e.Request.Method)
	}
	for i, part := range []func(*request) string{e.compareQuery, e.compareHeaders, e.compareBody} {
		if difference := part(made); difference != "" {
			return (3 + i) * step, difference
		}
	}
	return 0, ""
}

func (e expectation) compareQuery(made *request) string {
	found := firstDifference(parseForm(made.target.query), parseForm(e.target.query), e.inQuery)
	if found == nil {
		return ""
	}
	return found.describe("the parameter " + show(found.at[0]))
}

func (e expectation) compareHeaders(made *request) string {
	for _, name := range slices.Sorted(maps.Keys(e.Request.Headers)) {
		got, wanted := headerValue(made.header, name), e.Request.Headers[name]
		switch {
		case validHeader(got) == wanted:
		case strings.EqualFold(name, "Host"): // it is not among a request's headers, and the URL has it
		case strings.EqualFold(name, "Content-Type") && mediaType(made.header) == wanted:
		case got == "":
			return differs("the header "+cut(name, maxValueBytes), absent{}, wanted)
		default:
			return differs("the header "+cut(name, maxValueBytes), got, wanted)
		}
	}
	return ""
}

func (e expectation) compareBody(made *request) string {
	wanted := e.Request.Bytes()
	switch {
	case e.ignoresBody:
		return ""
	case made.fault != "":
		return made.fault
	case bytes.Equal(made.body, wanted):
		return ""
	case len(wanted) == 0:
		return "it has a body, and the case has none"
	case len(made.body) == 0:
		return "it has no body, and the case has one"
	}
	parseGot, parseWanted := made.asJSON, e.asJSON
	if e.Request.JSON == nil {
		parseGot = made.asFields
		parseWanted = func() (any, bool) { return parseFields(mediaType(made.header), wanted) }
	}
	gotValue, gotParses := parseGot()
	wantedValue, wantedParses := parseWanted()
	switch {
	case gotParses && wantedParses:
		return describeInBody(firstDifference(gotValue, wantedValue, e.inBody))
	case wantedParses && e.Request.JSON != nil:
		return "the body is not JSON, and the case's is"
	}
	same := sharedPrefix(string(made.body), string(wanted))
	what, got, want := fmt.Sprintf("the body from byte %d", same+1), made.body[same:], wanted[same:]
	if !isText(made.body) || !isText(wanted) {
		inHex := func(rest []byte) string { return hex.EncodeToString(rest[:min(len(rest), maxValueBytes)]) }
		return differs(what+", in hexadecimal,", inHex(got), inHex(want))
	}
	return differs(what, string(got), string(want))
}

func describeInBody(found *difference) string {
	switch {
	case found == nil:
		return ""
	case len(found.at) == 0:
		return found.describe("the body")
	}
	return found.describe("the body at " + cut(found.at.pointer(), 2*maxValueBytes))
}
