package httpapi_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// send makes a request as curl would, with no content type.
func send(s *qilbeetest.Server, token, request, body string) answer {
	method, path, _ := strings.Cut(request, " ")
	r := must(
		http.NewRequest(method, s.URL+strings.Replace(path, "~", "/v1/scopes/default", 1), strings.NewReader(body)),
	)
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response := must(http.DefaultTransport.RoundTrip(r))
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, must(io.ReadAll(response.Body))}
}

func withEcho(t *testing.T) *qilbeetest.Server {
	t.Parallel()
	s := qilbeetest.Start(t, qilbeetest.Options{})
	qilbeetest.Ship(
		t, s.Client, "echo", "import time\ndef echo(n=0, nap=0):\n    time.sleep(nap)\n    return n",
		`{"input": {}, "expected": 0}`,
	)
	return s
}

func TestStatusesAndCodes(t *testing.T) {
	s := withEcho(t)
	for _, test := range []struct {
		request, body string
		status        int
		says          string
	}{
		{"PUT ~/invocations/a%3Ab", `{"tool": "echo", "input": {"n": 9007199254740993}}`, 200, `"output":9007199254740993,"error":null`},
		{"GET ~/invocations/a:b", ``, 200, `"children":[]`},
		{"PUT ~/invocations/a:b", `{"tool": "echo", "input": {"n": 9007199254740992}}`, 409, `"idempotency_conflict"`},
		{"PUT ~/invocations/slow", `{"tool": "echo", "input": {"nap": 9}, "wait_ms": 0}`, 202, `"usage":{"wall_ms":null,"cpu_ms":null,"max_rss_bytes":null}`},
		{"POST ~/invocations/slow/cancel?wait_ms=60000", ``, 200, `"state":"cancelled"`},
		{"PUT ~/invocations/x", `{"tool": "echo", "input": {}, "expected_release": 7}`, 409, `"release_mismatch"`},
		{"PUT ~/invocations/x", `{"tool": "echo", "input": {"m": 1}}`, 422, `"invalid_input"`},
		{"PUT ~/invocations/x", `{"tool": "echo"}`, 422, `"invalid_input"`},
		{"PUT ~/invocations/x", `{"tool": "echo", "input": {"n": 1e400}}`, 413, `outside the range`},
		{"PUT ~/invocations/x", `{"tool": "echo", "input": {"n": ` + strings.Repeat("[", 128) + strings.Repeat("]", 128) + `}}`, 413, `128 levels`},
		{"PUT ~/invocations/x", `{"tool": "echo", "input": {"n": 1, "n": 2}}`, 422, `duplicate`},
		{"PUT ~/invocations/x", `{"tool": "echo", "TOOL": "hunter2", "input": {}}`, 422, `unknown field \"TOOL\"`},
		{"PUT ~/invocations/x", `{"tool": "a\u0000b", "input": {}}`, 400, `tool name`},
		{"PUT ~/invocations/x", `{"tool": "` + strings.Repeat("x", 18<<20), 413, `"limit_exceeded"`},
		{"PUT ~/invocations/x", ``, 400, `"invalid_request"`},
		{"GET ~/invocations/x", ``, 404, `"not_found"`},
		{"PUT ~/invocations/_x", `{"tool": "echo", "input": {}}`, 400, `starting with a letter or digit`},
		{"PUT ~/invocations/" + strings.Repeat("x", 129), `{"tool": "echo", "input": {}}`, 400, `1 to 128`},
		{"GET ~/invocations/a%253Ab", ``, 400, `1 to 128`},
		{"POST ~/invocations/slow%2Fcancel", ``, 400, `slash`},
		{"GET ~/invocations/%00", ``, 400, `NUL`},
		{"GET ~/invocations/%ff", ``, 400, `1 to 128`},
		{"GET /v1/%ff", ``, 404, `no route`},
		{"GET ~/invocations/a:b?wait=1", ``, 422, `query.wait`},
		{"GET ~/tools?cursor=%00", ``, 400, `cursor`},
		{"GET /v1/scopes/9/tools", ``, 400, `scope name`},
		{"PUT ~/tools//policy", `{"rule": "suite.v1"}`, 404, `no route`},
		{"DELETE ~/tools/echo", ``, 404, `no route`},
		{"PUT /v1/executors/x", `{"credential": "hunter2", "url": 1}`, 422, `/url`},
	} {
		got := send(s, s.Token, test.request, test.body)
		isProblem := got.header.Get("Content-Type") == "application/problem+json"
		if got.status != test.status || !bytes.Contains(got.body, []byte(test.says)) ||
			isProblem != (got.status >= 400) ||
			bytes.Contains(got.body, []byte("hunter2")) {
			t.Errorf(
				"%.80s %.80s: %d %s %.400s\nwant %d with %s", test.request, test.body, got.status,
				got.header["Content-Type"], got.body, test.status, test.says,
			)
		}
	}
	if got := send(s, "", "GET ~/tools", ``); got.status != 401 || got.header.Get("WWW-Authenticate") != "Bearer" {
		t.Errorf("with no key: %+v", got)
	}
	stranger := must(s.Client.CreateTenant(t.Context(), "acme")).Token
	for _, request := range []string{"GET ~/tools/echo", "GET ~/invocations/a:b", "POST ~/invocations/a:b/cancel"} {
		if got := send(s, stranger, request, ``); got.status != 404 {
			t.Errorf("another tenant's %s: %d %s", request, got.status, got.body)
		}
	}
}

func TestRepliesFitTheDocument(t *testing.T) {
	s := withEcho(t)
	document := send(s, "", "GET /openapi.json", ``).body
	var head struct{ OpenAPI string }
	if json.Unmarshal(document, &head); head.OpenAPI != "3.1.0" {
		t.Fatalf("the document is %.200s", document)
	}
	compiler := jsonschema.NewCompiler()
	must(0, compiler.AddResource("qilbee:///api", must(jsonschema.UnmarshalJSON(bytes.NewReader(document)))))
	for _, test := range [][3]string{
		{"Receipt", "PUT ~/invocations/a", `{"tool": "echo", "input": {}}`},
		{"Receipt", "PUT ~/invocations/b", `{"tool": "echo", "input": {"nap": "x"}}`},
		{"Receipt", "PUT ~/invocations/c", `{"tool": "echo", "input": {"nap": 9}, "wait_ms": 0}`},
		{"Artifact", "POST ~/tools/draft/artifacts", `{"source": "def draft(): 1 / 0"}`},
		{"Evaluation", "PUT ~/evaluations/e", `{"tool": "draft", "cases": [{"input": {}, "succeeds": true}]}`},
		{"Evaluation", "GET ~/evaluations/e?wait_ms=60000", ``},
		{"PageCaseReport", "GET ~/evaluations/e/cases", ``},
		{"PageTool", "GET ~/tools", ``},
		{"PageRelease", "GET ~/tools/echo/releases", ``},
		{"PageKey", "GET /v1/keys", ``},
		{"PageProfile", "GET /v1/profiles", ``},
		{"PageExecutorStatus", "GET /v1/executors", ``},
		{"PageAuditEntry", "GET /v1/audit", ``},
		{"Problem", "GET ~/tools/missing", ``},
	} {
		body := send(s, s.Token, test[1], test[2]).body
		if err := must(compiler.Compile("qilbee:///api#/components/schemas/" + test[0])).Validate(
			must(jsonschema.UnmarshalJSON(bytes.NewReader(body))),
		); err != nil {
			t.Errorf("%s: %v", test[1], err)
		}
	}
}

type panicking struct{}

func (panicking) Authenticate(context.Context, string) (contracts.Principal, error) { panic("hunter2") }

func TestAPanicIsAQuiet500(t *testing.T) {
	s := qilbeetest.StartWithoutExecutor(
		t, refserver.Config{Authenticator: panicking{}, Log: slog.New(slog.DiscardHandler)},
	)
	if got := send(s, "x", "GET ~/tools", ``); got.status != 500 || !bytes.Contains(got.body, []byte(`"internal"`)) ||
		bytes.Contains(got.body, []byte("hunter2")) {
		t.Errorf("got %d %s", got.status, got.body)
	}
}
