package exchange_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/exchange"
)

const (
	api      = "https://api.example.com"
	formType = "Content-Type: application/x-www-form-urlencoded"
)

func parse(t *testing.T, exchanges string) (parsed []contracts.Exchange) {
	t.Helper()
	if err := strictjson.UnmarshalRequest([]byte("["+exchanges+"]"), &parsed); err != nil {
		t.Fatal(err)
	}
	if err := (contracts.Conditions{HTTP: parsed}).Check(); err != nil {
		t.Fatal(err)
	}
	return parsed
}

// send takes a request as "METHOD URL", its body and its headers, and gives the reply's body.
func send(ctx context.Context, to http.RoundTripper, line, body string, headers ...string) (string, error) {
	method, address, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	for _, header := range headers {
		if name, value, ok := strings.Cut(header, ": "); ok {
			request.Header.Add(name, value)
		}
	}
	reply, err := to.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	return string(content), err
}

func multipart(boundary, name, content string) string {
	const layout = "--%[1]s\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n%[2]s\r\n" +
		"--%[1]s\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.txt\"\r\n\r\n%[3]s\r\n--%[1]s--\r\n"
	return fmt.Sprintf(layout, boundary, name, content)
}

func TestMatching(t *testing.T) {
	const post, parts = "POST " + api + "/a", "Content-Type: multipart/form-data; boundary=y"
	uploaded := fmt.Sprintf(`, "text": %q`, multipart("x", "n", "one"))
	for name, test := range map[string]struct{ url, rest, line, body, header, reason string }{
		"spelling of a URL": {url: "/a%20b~?x=1&y=a+b", line: "POST https://API.example.com:443/a%20b%7E?y=a%20b&x=1"},
		"no path":           {url: "?x=1", line: "POST " + api + "/?x=1"},
		"escaped slash":     {url: "/a/b", line: post + "%2Fb", reason: `the path is "/a%2Fb"`},
		"scheme":            {line: "POST http://api.example.com/a", reason: "the host is"},
		"method":            {line: "PUT " + api + "/a", reason: `the method is "PUT", and the case has "POST"`},
		"parameter":         {line: post + "?x=1;2", reason: `the parameter "x" is "1;2", and the case has none`},
		"ignored parameter": {rest: `, "ignore": ["?x"]`, line: post + "?x=1"},
		"header":            {rest: `, "headers": {"x-a": "1"}`, header: "X-A: 2", reason: `the header x-a is "2"`},
		"media type":        {rest: `, "headers": {"Content-Type": "a/b"}`, header: "Content-Type: a/b; charset=c"},
		"JSON by value":     {rest: `, "json": {"a": [1.0, null], "b": "é"}`, body: `{"b":"\u00e9","a":[1,null]}`},
		"big integer": {
			rest: `, "json": {"n": 9007199254740993}`, body: `{"n": 9007199254740992}`,
			reason: "the body at /n is 9007199254740992, and the case has 9007199254740993",
		},
		"null or absent":    {rest: `, "json": {"a": null}`, body: `{}`, reason: "/a is missing, and the case has null"},
		"another type":      {rest: `, "json": {"a": 1}`, body: `{"a": {}}`, reason: "/a is an object"},
		"longer list":       {rest: `, "json": [1]`, body: `[1, [2]]`, reason: "/1 is a list of 1, and the case has none"},
		"duplicate member":  {rest: `, "json": {"a": 1}`, body: `{"a": 2, "a": 1}`, reason: "not JSON"},
		"ignored values":    {rest: `, "json": [{"t": 1}, {}], "ignore": ["/*/t"]`, body: `[{"t": 2}, {"t": {}}]`},
		"ignored, but gone": {rest: `, "json": {"t": 1}, "ignore": ["/t"]`, body: `{}`, reason: "/t is missing"},
		"ignored body":      {rest: `, "ignore": ["body"]`, body: strings.Repeat("x", contracts.MaxExchangeBytes+9)},
		"long body":         {body: strings.Repeat("x", contracts.MaxExchangeBytes+9), reason: "over the limit of 4 MiB"},
		"a body":            {body: "x", reason: "it has a body"},
		"no body":           {rest: `, "text": "x"`, reason: "it has no body"},
		"form":              {rest: `, "text": "a=1&b=c+d", "ignore": ["/t"]`, body: "t=5&b=c%20d&a=1", header: formType},
		"form differs":      {rest: `, "text": "a=1"`, body: "a=1&a=2", header: formType, reason: "/a is a list of 2"},
		"not a form":        {rest: `, "text": "a=1&b=2"`, body: "b=2&a=1", reason: "the body from byte 1"},
		"multipart":         {rest: uploaded, body: multipart("y", "n", "one"), header: parts},
		"another file":      {rest: uploaded, body: multipart("y", "n", "two"), header: parts, reason: `/f/content is "two"`},
		"binary":            {rest: `, "base64": "AP8="`, body: "\x00\xfe", reason: "the body from byte 2"},
	} {
		t.Run(name, func(t *testing.T) {
			if test.url == "" {
				test.url = "/a"
			}
			if test.line == "" {
				test.line = post
			}
			const layout = `{"request": {"method": "POST", "url": %q%s}, "response": {"status": 200, "text": "ok"}}`
			player := exchange.NewPlayer(parse(t, fmt.Sprintf(layout, api+test.url, test.rest)), nil)
			reply, err := send(t.Context(), player, test.line, test.body, test.header)
			answered, unexpected := player.Report()
			if test.reason == "" {
				if reply != "ok" || len(answered) != 1 || unexpected != nil {
					t.Fatalf("got %q, %v", reply, err)
				}
				return
			}
			report, errReport := strictjson.Marshal(unexpected)
			if !errors.Is(err, exchange.ErrUnexpected) || !strings.Contains(unexpected[0].Reason, test.reason) ||
				answered != nil || errReport != nil || len(report) > 4<<10 {
				t.Errorf("got %v, and the report %.500s, %v", err, report, errReport)
			}
		})
	}
}

func answers(method, path string, replies ...string) (exchanges []string) {
	for _, reply := range replies {
		const layout = `{"request": {"method": %q, "url": %q}, "response": {"status": 200, "text": %q}}`
		exchanges = append(exchanges, fmt.Sprintf(layout, method, api+path, reply))
	}
	return exchanges
}

func TestIdenticalRequestsAreAnsweredInOrder(t *testing.T) {
	all := slices.Concat(answers("GET", "/job", "a", "b", "c"), answers("POST", "/job", "d", "e"))
	player := exchange.NewPlayer(parse(t, strings.Join(all, ",")), []int{0, 3})
	var got string
	for _, method := range []string{"GET", "POST", "GET", "GET", "POST"} {
		reply, _ := send(t.Context(), player, method+" "+api+"/job", "")
		got += reply + ","
	}
	answered, unexpected := player.Report()
	if got != "b,e,c,c,," || !slices.Equal(answered, []int{1, 2, 4}) || len(unexpected) != 1 ||
		*unexpected[0].Nearest != 4 || !strings.Contains(unexpected[0].Reason, "more times") {
		t.Errorf("got %s, %v, %+v", got, answered, unexpected)
	}
}

func TestConcurrentRequestsHaveAnEffectOnce(t *testing.T) {
	player := exchange.NewPlayer(parse(t, answers("POST", "/a", "ok")[0]), nil)
	replies := make([]string, 50)
	var sending sync.WaitGroup
	for i := range replies {
		sending.Go(func() { replies[i], _ = send(t.Context(), player, "POST "+api+"/a", "") })
	}
	sending.Wait()
	if _, unexpected := player.Report(); strings.Join(replies, "") != "ok" || len(unexpected) != 5 {
		t.Errorf("got %q, and %d unexpected", replies, len(unexpected))
	}
}

func TestTheNearestExchange(t *testing.T) {
	all := slices.Concat(
		answers("GET", "/users", "a"),
		answers("GET", "/items/1", "b"),
		answers("PUT", "/items/1", "c"),
	)
	for line, want := range map[string]int{"GET /items/2": 1, "PUT /items/2": 2, "PUT /items/1?x": 2, "PUT /users": 0} {
		player := exchange.NewPlayer(parse(t, strings.Join(all, ",")), nil)
		send(t.Context(), player, strings.Replace(line, " ", " "+api, 1), "")
		if _, unexpected := player.Report(); *unexpected[0].Nearest != want {
			t.Errorf("%s is nearest to %d, not %d", line, *unexpected[0].Nearest, want)
		}
	}
}
