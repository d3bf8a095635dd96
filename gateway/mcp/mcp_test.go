package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/gateway/mcp"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const (
	double   = "def run(n: int) -> int:\n    'Double a number.'\n    return 2 * n\n"
	oneCase  = `{"input": {"n": 2}, "expected": 4}`
	proposal = `{"name": "double", "source": %q, "cases": [` + oneCase + `]}`
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type agent struct {
	*testing.T
	session  *sdk.ClientSession
	progress chan *sdk.ProgressNotificationParams
}

func join(t *testing.T, by sdk.Transport) agent {
	progress := make(chan *sdk.ProgressNotificationParams, 100)
	options := &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) {
			progress <- r.Params
		},
	}
	session := must(sdk.NewClient(&sdk.Implementation{Name: "test"}, options).Connect(t.Context(), by, nil))
	t.Cleanup(func() { session.Close() })
	return agent{t, session, progress}
}

// overHTTP connects with a new key.
func overHTTP(t *testing.T, s *qilbeetest.Server, can ...contracts.Capability) agent {
	key := must(s.Client.CreateKey(
		t.Context(), client.NewID(), contracts.Grant{Subject: "agent", Scopes: []string{"*"}, Capabilities: can},
	))
	return join(t, &sdk.StreamableClientTransport{
		Endpoint: s.URL + "/v1/scopes/default/mcp",
		HTTPClient: &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
			r.Header.Set("Authorization", "Bearer "+key.Token)
			return http.DefaultTransport.RoundTrip(r)
		})},
	})
}

func overStreams(t *testing.T, server mcp.Server) agent {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	go server.Serve(t.Context(), bufio.NewReader(serverIn), serverOut)
	return join(t, &sdk.IOTransport{Reader: clientIn, Writer: clientOut})
}

func (a agent) tools() (names []string) {
	for _, tool := range must(a.session.ListTools(a.Context(), nil)).Tools {
		names = append(names, tool.Name)
	}
	return names
}

// expect uses a tool, and requires each of some texts in its answer. "isError" stands for that flag.
func (a agent) expect(tool, arguments string, texts ...string) (answer map[string]any) {
	a.Helper()
	result := must(
		a.session.CallTool(a.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}),
	)
	said := result.Content[0].(*sdk.TextContent).Text
	if result.IsError != slices.Contains(texts, "isError") ||
		slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(said+"isError", text) }) {
		a.Fatalf("%s %s said %s, as an error: %v; want %q", tool, arguments, said, result.IsError, texts)
	}
	return result.StructuredContent.(map[string]any)
}

func start(t *testing.T) *qilbeetest.Server {
	t.Parallel()
	return qilbeetest.Start(t, qilbeetest.Options{})
}

func TestAProposalGoesAsFarAsItsKey(t *testing.T) {
	s, right := start(t), fmt.Sprintf(proposal, double)
	overHTTP(t, s, contracts.CanInvoke).expect("propose_tool", right, "isError", "forbidden")
	overHTTP(
		t,
		s,
		contracts.CanDevelop,
	).expect(
		"propose_tool",
		right,
		`"stage":"pushed"`,
		"qilbee eval double --artifact",
	)
	accepted := overHTTP(
		t,
		s,
		contracts.CanDevelop,
		contracts.CanEvaluate,
	).expect(
		"propose_tool",
		right,
		`"stage":"accepted"`,
		"qilbee publish double --decision",
	)

	a := overHTTP(t, s, contracts.Capabilities()...)
	a.expect("call_tool", `{"name": "double", "input": {"n": 1}}`, "isError", "not_released")
	a.expect(
		"propose_tool", fmt.Sprintf(proposal, "def run(n: int) -> int: return n + 1"), "isError", `"stage":"rejected"`,
		`"expected":4`, `"output":3`,
	)
	a.expect("propose_tool", fmt.Sprintf(proposal, "def run(:"), "isError", "invalid_source")
	a.expect(
		"propose_tool",
		fmt.Sprintf(`{"name": "double", "artifact": %q, "cases": [%s]}`, accepted["artifact_digest"], oneCase),
		`"stage":"released"`,
	)
	a.expect(
		"describe_tool", `{"name": "double", "source": true}`, "Double a number.", "return 2 * n",
		`"requires_invocation_id":false`,
	)
	a.expect("double", `{"n": 21}`, `"output":42`)
	a.expect("call_tool", `{"name": "double", "arguments": {}}`, "isError", "arguments")
	a.expect("get_runtime_status", `{}`, "learning_not_registered")

	a.expect("call_tool", `{"name": "double", "input": {"n": 3}, "invocation_id": "odd"}`, `"output":6`)
	asked := a.expect("request_repair", `{"invocation_id": "odd", "expected": 7}`, "isError", "no model is at work")
	if d := must(s.Client.Development(t.Context(), asked["request_id"].(string), 0, 0)); d.Repairs.Invocation != "odd" {
		t.Errorf("%+v", d)
	}
}

func TestAKeySeesOnlyWhatItMayUse(t *testing.T) {
	s := start(t)
	qilbeetest.Ship(t, s.Client, "double", double, oneCase)
	qilbeetest.Ship(t, s.Client, "call_tool", double, oneCase)
	for want, a := range map[string]agent{
		"call_tool get_receipt cancel_call":                                                  overHTTP(t, s, contracts.CanInvoke),
		"search_tools describe_tool get_receipt get_runtime_status list_calls list_failures": overHTTP(t, s, contracts.CanRead),
		"get_receipt request_repair propose_tool":                                            overHTTP(t, s, contracts.CanDevelop),
		"": overHTTP(t, s, contracts.CanSafety),
		"search_tools describe_tool call_tool get_receipt cancel_call get_runtime_status list_calls list_failures double":                                                    overStreams(t, mcp.Server{Client: s.Client}),
		"search_tools describe_tool call_tool get_receipt cancel_call request_repair get_runtime_status list_calls add_case propose_tool manage_canary list_failures double": overStreams(t, mcp.Server{Client: s.Client, Author: true}),
	} {
		if got := strings.Join(a.tools(), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	overStreams(
		t,
		mcp.Server{Client: s.Client},
	).expect(
		"propose_tool",
		fmt.Sprintf(proposal, double),
		"isError",
		"--author",
	)
}

func TestAToolWithNetworkAccessNeedsAnID(t *testing.T) {
	s := start(t)
	must(s.Client.SetPolicy(t.Context(), "", contracts.PolicySpec{Rule: contracts.RuleSuite, LiveEval: true}))
	// It never uses its host.
	must(s.Client.Push(
		t.Context(), "double", contracts.PushRequest{Source: double, Hosts: []string{"host.invalid"}, Grant: true},
	))
	a := overHTTP(t, s, contracts.Capabilities()...)
	a.expect(
		"propose_tool",
		fmt.Sprintf(`{"name": "double", "source": %q, "hosts": ["host.invalid"], "cases": [%s]}`, double, oneCase),
		"released",
	)
	if slices.Contains(a.tools(), "double") {
		t.Error("it is listed directly")
	}
	a.expect("double", `{"n": 1}`, "isError", `"fresh_invocation_id":`)
	a.expect("call_tool", `{"name": "double", "input": {"n": 1}}`, "isError", "invocation_id")
	a.expect("call_tool", `{"name": "double", "input": {"n": 1}, "invocation_id": "mine"}`, `"output":2`)
}

func TestNumbersKeepTheirDigits(t *testing.T) {
	s := start(t)
	qilbeetest.Ship(t, s.Client, "echo", "def run(n): return n", `{"input": {"n": 1}, "expected": 1}`)
	for id, a := range map[string]agent{"http": overHTTP(t, s, contracts.CanInvoke), "stdio": overStreams(t, mcp.Server{Client: s.Client})} {
		const call = `{"name": "echo", "input": {"n": %s}, "invocation_id": %q}`
		a.expect("call_tool", fmt.Sprintf(call, "9007199254740993", id), `"output":9007199254740993`)
		a.expect("call_tool", fmt.Sprintf(call, "9007199254740992", id), "isError", "idempotency_conflict")
		a.expect("get_receipt", fmt.Sprintf(`{"invocation_id": %q}`, id), `"output":9007199254740993`)
	}
}

func TestEveryListedSchemaHasAPlainRoot(t *testing.T) {
	s := start(t)
	qilbeetest.Ship(
		t, s.Client, "pair", "def run(n) -> list[int]: return [n, n]", `{"input": {"n": 1}, "expected": [1, 1]}`,
	)
	either := contracts.PushRequest{
		Source:      "def run(a=0, b=0): return a + b",
		InputSchema: []byte(`{"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}`),
	}
	a := overHTTP(t, s, contracts.Capabilities()...)
	a.expect(
		"propose_tool",
		fmt.Sprintf(
			`{"name": "either", "artifact": %q, "cases": [{"input": {"a": 1}, "expected": 1}]}`,
			must(s.Client.Push(t.Context(), "either", either)).Digest,
		),
		"released",
	)

	listed := must(a.session.ListTools(t.Context(), nil))
	for _, tool := range listed.Tools {
		schema := tool.InputSchema.(map[string]any)
		if schema["type"] != "object" || schema["anyOf"] != nil || tool.OutputSchema != nil ||
			(tool.Name == "pair" && schema["properties"] == nil) {
			t.Errorf("%s: %v", tool.Name, schema)
		}
	}
	if names := a.tools(); listed.CacheScope != "private" ||
		!slices.Equal(names[len(names)-2:], []string{"either", "pair"}) {
		t.Errorf("%s: %v", listed.CacheScope, names)
	}
	a.expect("either", `{}`, "isError", "invalid_input")
	a.expect("either", `{"b": 2}`, `"output":2`)
	a.expect("pair", `{"n": 2}`, `"output":[2,2]`)
}

// naming stands in for Python where there are too many tools to start it for each. A tool returns its own name.
type naming struct{}

func (naming) Runtime() contracts.Runtime {
	return contracts.Runtime{
		Name:   "naming",
		Digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000",
	}
}

func (naming) Check(contracts.ProfileSpec) error { return nil }

func (naming) Describe(_ context.Context, r executor.DescribeRequest) (executor.Description, error) {
	return executor.Description{
		Signature: contracts.Signature{
			Function:     "run",
			Description:  r.Source,
			InputSchema:  []byte(`{"type":"object"}`),
			OutputSchema: []byte(`{}`),
		},
	}, nil
}

func (naming) Call(_ context.Context, call executor.Call) (executor.Execution, error) {
	return executor.Execution{
		Result: contracts.Result{
			Output: must(json.Marshal(call.Artifact.Tool)),
		},
		Usage: contracts.Usage{WallMS: new(int64), CPUMS: new(int64), MaxRSSBytes: new(int64)},
	}, nil
}

func TestAListThatWasReadOnceReachesEveryTool(t *testing.T) {
	t.Parallel()
	s := qilbeetest.Start(t, qilbeetest.Options{Runner: naming{}})
	ship := func(i int) {
		qilbeetest.Ship(
			t, s.Client, fmt.Sprint("tool", i), fmt.Sprint("Handles ticket ", 1000+i),
			`{"input": {}, "succeeds": true}`,
		)
	}
	for i := range 500 {
		ship(i)
	}
	a := overHTTP(t, s, contracts.CanRead, contracts.CanInvoke)
	if names := a.tools(); len(names) != 8+20 {
		t.Fatal(names)
	}
	ship(500)
	for i := range 501 {
		name := fmt.Sprintf(`"tool%d"`, i)
		a.expect("search_tools", fmt.Sprintf(`{"query": "ticket %d", "limit": 1}`, 1000+i), name, `"released":501`)
		if i%100 == 0 {
			a.expect("call_tool", `{"input": {}, "name": `+name+`}`, `"output":`+name)
		}
	}
}

func TestTheBridgeKeepsAnIDThroughLostReplies(t *testing.T) {
	s := start(t)
	qilbeetest.Ship(t, s.Client, "double", double, oneCase)
	var lose atomic.Int32
	var sent []string
	bridge := func(patience time.Duration) agent {
		return overStreams(t, mcp.Server{
			Client: must(client.New(client.Config{
				URL:      s.URL,
				Token:    s.Token,
				Patience: patience,
				Transport: transport(func(r *http.Request) (*http.Response, error) {
					response, err := http.DefaultTransport.RoundTrip(r)
					if r.Method == http.MethodPut {
						sent = append(sent, r.URL.Path)
					}
					if err == nil && lose.Add(-1) >= 0 {
						response.Body.Close()
						return nil, io.ErrUnexpectedEOF
					}
					return response, err
				}),
			})),
		})
	}
	lose.Store(2)
	if bridge(time.Minute).expect("double", `{"n": 1}`, `"output":2`); len(sent) != 3 ||
		len(slices.Compact(sent)) != 1 {
		t.Error(sent)
	}

	lose.Store(1)
	a := bridge(time.Nanosecond)
	id := a.expect("double", `{"n": 2}`, "isError", "pending_or_unknown", "Ask get_receipt", "Do not call")["invocation_id"]
	a.expect("get_receipt", fmt.Sprintf(`{"invocation_id": %q}`, id), `"output":4`)
	a.expect("call_tool", fmt.Sprintf(`{"name": "double", "input": {"n": 2}, "invocation_id": %q}`, id), `"output":4`)
}

func TestALostPublishIsNotCalledAFailure(t *testing.T) {
	s := start(t)
	var losing atomic.Bool
	losing.Store(true)
	a := overStreams(t, mcp.Server{
		Author: true,
		Client: must(client.New(client.Config{
			URL:      s.URL,
			Token:    s.Token,
			Patience: time.Nanosecond,
			Transport: transport(func(r *http.Request) (*http.Response, error) {
				response, err := http.DefaultTransport.RoundTrip(r)
				if err == nil && strings.HasSuffix(r.URL.Path, "/releases") && losing.Swap(false) {
					response.Body.Close()
					return nil, io.ErrUnexpectedEOF
				}
				return response, err
			}),
		})),
	})
	right := fmt.Sprintf(proposal, double)
	id := a.expect("propose_tool", right, "isError", "may have been released")["proposal_id"]
	a.expect("propose_tool", fmt.Sprintf(`{"proposal_id": %q, %s`, id, right[1:]), `"release":1`)
}

func TestHiddenCasesReachNoModelWhateverItsKey(t *testing.T) {
	s := start(t)
	first := qilbeetest.Ship(
		t, s.Client, "double", double, oneCase+"\n"+`{"input": {"n": 77}, "expected": 154, "hidden": true}`,
	)
	a := overHTTP(t, s, contracts.CanDevelop, contracts.CanEvaluate, contracts.CanAudit, contracts.CanResolve)
	a.expect(
		"propose_tool", fmt.Sprintf(proposal, "def run(n: int) -> int: return n * n"), "isError", "hidden from you",
	)
	call := fmt.Sprintf(
		`{"invocation_id": %q}`,
		must(s.Client.Export(t.Context(), first.Decision)).HiddenResults.Cases[0].Candidate.Invocation,
	)
	for _, tool := range []string{"get_receipt", "cancel_call", "request_repair"} {
		a.expect(tool, call, "isError", "not_found")
	}
}

func TestTheBridgeOutlivesABadLine(t *testing.T) {
	s := start(t)
	serverIn, send := io.Pipe()
	replies, serverOut := io.Pipe()
	defer send.Close()
	go mcp.Server{Client: s.Client}.Serve(t.Context(), serverIn, serverOut)
	lines := bufio.NewScanner(replies)
	for _, exchange := range [][2]string{
		{`{"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"n": NaN}}`, `"id":null`},
		{`{"jsonrpc": "2.0", "id": 2, "method": "ping", "params": {"n": ` + strings.Repeat("[", 1200) + strings.Repeat("]", 1200) + `}}`, `"id":2`},
		{`[]`, `"error"`},
		{`{"jsonrpc": "2.0", "id": 3, "method": "ping"}`, `"result"`},
	} {
		if fmt.Fprintln(send, exchange[0]); !lines.Scan() || !strings.Contains(lines.Text(), exchange[1]) {
			t.Fatalf("%.80s got %s", exchange[0], lines.Text())
		}
	}
}
