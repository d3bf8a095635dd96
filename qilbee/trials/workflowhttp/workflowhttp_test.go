package workflowhttp_test

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
	"github.com/qilbee-tools/platform/qilbee/trials/workflowhttp"
)

func endpoint(url, token string) workflowhttp.Endpoint {
	return workflowhttp.Endpoint{URL: url, Token: func(context.Context) (string, error) { return token, nil }}
}

func configFor(url string) workflowhttp.Config {
	return workflowhttp.Config{
		Executor: endpoint(url+"/e/", "hunter2-e"),
		Observer: endpoint(url+"/o/", "hunter2-o"),
		Source:   endpoint(url+"/s/", "hunter2-s\r\n"),
	}
}

func connect(t *testing.T, handler http.HandlerFunc, changes ...func(*workflowhttp.Config)) *workflowhttp.Host {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config := configFor(server.URL)
	for _, change := range changes {
		change(&config)
	}
	host, err := workflowhttp.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return host
}

func second[T any](_ T, err error) error { return err }

func TestTheWireFormat(t *testing.T) {
	const (
		header = `{"format":"","dispatch_id":"d","attempt_ref":"","task_ref":"","fencing_token":1,"deadline_ms":0,"case":{"task_digest":"","initial_state_digest":"","seed":""},` +
			`"environment_digest":"","model_digest":"","base_memory_digest":"","tool_versions":{},"budget":{"tool_calls":0,"elapsed_ms":0,"input_tokens":0,"output_tokens":0}}`
		identity = `{"principal_id":"","control_domain":"","model_digest":"","environment_digest":"","base_memory_digest":"","tool_versions":{},"budget_digest":""}`
	)
	var heard, answer atomic.Value
	host := connect(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard.Store(strings.Join(
			strings.Fields(fmt.Sprintln(
				r.Method, r.URL, r.Header.Get("Authorization"), r.Header.Get("Content-Type"), string(body),
			)),
			" ",
		))
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, answer.Load())
	})
	ctx, h := t.Context(), learning.Header{DispatchID: "d", FencingToken: 1}
	for _, test := range []struct {
		send           func() error
		request, reply string
	}{
		{func() error { return second(host.Preflight(ctx)) }, "GET /e/capabilities Bearer hunter2-e", `{"format":"","identity":` + identity + `,"calibration_digest":"","reset_isolated":true,
			"request_idempotency":true,"authoritative_status":true,"fence_and_deadline_enforced":true,"cancellation":true,"complete_instrumented_journal":false}`},
		{func() error { return second(host.Reset(ctx, h)) }, "POST /e/reset Bearer hunter2-e application/json " + header,
			`{"request_digest":"","identity":` + identity + `,"initial_state_digest":"","task":{"any":[null]}}`},
		{func() error { return second(host.Decide(ctx, learning.Question{Task: json.RawMessage(`"<a>"`)})) }, "POST /e/decide Bearer hunter2-e application/json " +
			`{"dispatch_id":"","step":0,"task":"<a>","procedure":null,"feedback":[],"model_digest":"","base_memory_digest":"","remaining_input_tokens":0,"remaining_output_tokens":0}`,
			`{"input_tokens":1,"output_tokens":0}`},
		{func() error {
			return second(host.Act(ctx, learning.Prepare, learning.ToolCall{Request: h, IdempotencyKey: "d:0"}))
		},
			`POST /e/prepare Bearer hunter2-e application/json {"request":` + header + `,"request_digest":"","sequence":0,"idempotency_key":"d:0"}`, `{"public":null,"terminal":false}`},
		{func() error { return host.Finish(ctx, learning.Sealing{Request: h}) }, `POST /e/finish Bearer hunter2-e application/json {"request":` + header + `,"request_digest":""}`, `{"sealed":true}`},
		{func() error { return host.Cancel(ctx, h) }, "POST /e/cancel Bearer hunter2-e application/json " + header, `null`},
		{func() error { return second(host.Status(ctx, h)) }, "POST /e/status Bearer hunter2-e application/json " + header, `{"request_digest":"","state":"running"}`},
		{func() error { return second(host.Identity(ctx)) }, "GET /o/identity Bearer hunter2-o", `{"principal_id":"","configuration_digest":"","control_domain":"","more":1}`},
		{func() error { return second(host.Journal(ctx, h)) }, "POST /o/journal Bearer hunter2-o application/json " + header, `null`},
		{func() error { return second(host.Enrollment(ctx, learning.EnrollmentRequest{})) },
			`POST /s/enrollment Bearer hunter2-s application/json {"format":"","space_instance":"","source_id":"","source_digest":"","after":null,"review":null}`, `null`},
	} {
		answer.Store(test.reply)
		if err := test.send(); err != nil || heard.Load() != test.request {
			t.Errorf("%v\n got %s\nwant %s", err, heard.Load(), test.request)
		}
	}
}

func TestABadReplyIsAPlainErrorAndIsNotRetried(t *testing.T) {
	const good = `{"action":"commit","input_tokens":1,"output_tokens":1}`
	reply := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/e/elsewhere")
			w.WriteHeader(status)
			io.WriteString(w, body)
		}
	}
	raw := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			connection, _, _ := http.NewResponseController(w).Hijack()
			io.WriteString(connection, text)
			connection.Close()
		}
	}
	for _, test := range []struct {
		handler http.HandlerFunc
		says    string
	}{
		{reply(307, good), "307 Temporary Redirect"},
		{reply(503, "hunter2-e"), "503 Service Unavailable"},
		{reply(204, ""), "empty"},
		{reply(200, "null"), "missing"},
		{reply(200, good+good), "more follows"},
		{reply(200, good+strings.Repeat(" ", learning.MaxMessageBytes+1-len(good))), "256 KiB"},
		{reply(200, `{"action":"commit","input_tokens":1}`), `"/output_tokens" is missing`},
		{reply(200, `{"input_tokens":-1,"output_tokens":1}`), "wrong type"},
		{reply(200, `{"\u001b[2J\n":1}`), "unknown field"},
		{reply(200, `{"hunter2-e":1}`), "repeats a token"},
		{reply(200, `{"`+strings.Repeat("x", 73)+`hunter2-e":1}`), "repeats a token"},
		{raw("hunter2-e\r\n\r\n"), "repeats a token"},
		{raw("HTTP/1.1 500 \x1b[2J" + strings.Repeat("x", 9000) + "\r\n\r\n"), "500 Internal Server Error"},
		{raw(strings.Repeat("x", 9000) + "\r\n\r\n"), "malformed"},
		{raw("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n" + good), "EOF"},
	} {
		var requests atomic.Int32
		choice, err := connect(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			io.Copy(io.Discard, r.Body)
			test.handler(w, r)
		}).Decide(t.Context(), learning.Question{})
		_, typed := errors.AsType[*contracts.Error](err)
		text := fmt.Sprint(err)
		if !strings.Contains(text, test.says) || strings.Contains(text, "hunter2") ||
			strings.ContainsFunc(text, unicode.IsControl) ||
			len(text) > 400 ||
			typed ||
			choice != (learning.Choice{}) ||
			requests.Load() != 1 {
			t.Errorf("got %q and %+v after %d requests, want %q", text, choice, requests.Load(), test.says)
		}
	}
	if _, err := connect(t, reply(200, good+strings.Repeat(" ", learning.MaxMessageBytes-len(good)))).Decide(
		t.Context(), learning.Question{},
	); err != nil {
		t.Errorf("a reply of exactly the limit: %v", err)
	}
}

// By default, net/http would send the second GET again on a new connection.
func TestADroppedProbeIsNotSentAgain(t *testing.T) {
	var requests atomic.Int32
	host := connect(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
		io.WriteString(w, `{"principal_id":"","configuration_digest":"","control_domain":""}`)
	})
	first, dropped := second(host.Identity(t.Context())), second(host.Identity(t.Context()))
	if first != nil || dropped == nil || requests.Load() != 2 {
		t.Errorf("got %v, then %v, in %d requests", first, dropped, requests.Load())
	}
}

func TestAStalledReplyTimesOut(t *testing.T) {
	host := connect(t, func(w http.ResponseWriter, r *http.Request) {
		http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}, func(c *workflowhttp.Config) { c.Timeout = 50 * time.Millisecond })
	if _, err := host.Preflight(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}

func TestWhatIsNeverSent(t *testing.T) {
	ctx, unreached := t.Context(), func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }
	sourceToken := func(token string) *workflowhttp.Host {
		return connect(t, unreached, func(c *workflowhttp.Config) { c.Source = endpoint(c.Source.URL, token) })
	}
	for says, err := range map[string]error{
		"is no action":                      second(connect(t, unreached).Act(ctx, "cancel", learning.ToolCall{})),
		"256 KiB":                           second(connect(t, unreached).Decide(ctx, learning.Question{Procedure: new(strings.Repeat("x", learning.MaxMessageBytes))})),
		"observer and the source have the":  second(sourceToken("hunter2-o").Preflight(ctx)),
		"source's token must be one word":   second(sourceToken("").Preflight(ctx)),
		"token must be one word of printab": second(sourceToken("hunter2\nmore").Preflight(ctx)),
	} {
		if text := fmt.Sprint(err); !strings.Contains(text, says) || strings.Contains(text, "hunter2") {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

// New only parses, so none of these hosts is contacted.
func TestEndpoints(t *testing.T) {
	for url, says := range map[string]string{
		"https://host.example/a/": "<nil>", "http://localhost:1/": "<nil>", "http://[::1]:1/": "<nil>",
		"http://host.example/": "must use https", "http://localhost.example/": "must use https", "https://host.example/a": "end in /",
		"https://me:hunter2@host.example/": "no user", "https://host.example/?hunter2/": "no user", "https://host.example/#/": "fragment",
		"host.example/": "look like", "ftp://host.example/": "look like", "https://:1/": "look like", "https://me:hunter2@%zz/": "look like",
	} {
		config := configFor("https://host.example")
		config.Observer.URL = url
		if text := fmt.Sprint(second(workflowhttp.New(config))); !strings.Contains(text, says) ||
			strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %s, want %q", url, text, says)
		}
	}
}

func TestACertificateMustBeTrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 1 {
			io.WriteString(w, "null")
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	config := configFor(server.URL)
	wary, _ := workflowhttp.New(config)
	config.Roots = x509.NewCertPool()
	config.Roots.AddCert(server.Certificate())
	trusting, _ := workflowhttp.New(config)
	if refused, err := wary.Cancel(t.Context(), learning.Header{}), trusting.Cancel(
		t.Context(), learning.Header{},
	); refused == nil ||
		err != nil {
		t.Errorf("got %v, and with its authority %v", refused, err)
	}
}
