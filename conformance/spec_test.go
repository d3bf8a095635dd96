package conformance

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/executortest"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

var update = flag.Bool("update", false, "rewrite the files in docs/spec")

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// published fails unless a file of the specification says what the code does.
func published(t *testing.T, name string, document []byte) {
	var want bytes.Buffer
	noError(t, json.Indent(&want, append(bytes.TrimSpace(document), '\n'), "", "  "))
	path := "../docs/spec/" + name
	if *update {
		noError(t, os.WriteFile(path, want.Bytes(), 0o644))
	}
	got, err := os.ReadFile(path)
	if diff := cmp.Diff(string(got), want.String()); err != nil || diff != "" {
		t.Errorf("%s is out of date (%v): run go test ./conformance -update\n%s", name, err, diff)
	}
}

func TestTheSpecificationNamesExactlyTheChecks(t *testing.T) {
	text, err := os.ReadFile("../docs/spec.md")
	noError(t, err)
	var named, existing []string
	for _, match := range regexp.MustCompile(`\[([a-z-]+)\]( |$|\n|\.|,)`).FindAllSubmatch(text, -1) {
		named = append(named, string(match[1]))
	}
	for _, c := range checks {
		existing = append(existing, c.name)
	}
	for _, c := range executortest.Checks() {
		existing = append(existing, c.Name)
	}
	slices.Sort(named)
	slices.Sort(existing)
	if diff := cmp.Diff(existing, slices.Compact(named)); diff != "" {
		t.Errorf("(-checks +specification):\n%s", diff)
	}
}

func TestThePublishedAPI(t *testing.T) {
	response, err := http.Get(qilbeetest.StartWithoutExecutor(t, refserver.Config{}).URL + "/openapi.json")
	noError(t, err)
	defer response.Body.Close()
	document, err := io.ReadAll(response.Body)
	noError(t, err)
	published(t, "platform.openapi.json", document)
}

func TestThePublishedVectors(t *testing.T) {
	type digestVector struct {
		JSON      string        `json:"json"`
		Canonical string        `json:"canonical"`
		Digest    digest.Digest `json:"digest"`
	}
	type evidenceVector struct {
		Report  contracts.Report `json:"report"`
		Message string           `json:"message"`
	}
	seed := bytes.Repeat([]byte{7}, ed25519.SeedSize)
	key := ed25519.NewKeyFromSeed(seed)
	of := func(content any) digest.Digest {
		sum, err := digest.Of(content)
		noError(t, err)
		return sum
	}

	var digests []digestVector
	for _, pair := range [][2]string{
		{` { "b" : [1, {"y": null, "x": true}], "a" : "" } `, `{"a":"","b":[1,{"x":true,"y":null}]}`},
		{`[9007199254740993, 3, 3.0, 1E+2, 0.10, -0.0]`, `[9007199254740993,3,3.0,1E+2,0.10,-0.0]`},
		{`"\u0041\/\u003c\u00e9\u0000\u000a\u001F\u007f"`, "\"A/<é\\u0000\\n\\u001f\x7f\""},
		{`{"\ufb33": 1, "\ud83d\ude00": 2, "a": 3, "B": 4}`, "{\"B\":4,\"a\":3,\"😀\":2,\"\ufb33\":1}"},
	} {
		sum := digest.Bytes([]byte(pair[1]))
		if of(json.RawMessage(pair[0])) != sum {
			t.Errorf("%s is not the canonical form of %s", pair[1], pair[0])
		}
		digests = append(digests, digestVector{pair[0], pair[1], sum})
	}

	runtime := contracts.Runtime{Name: "example", Digest: digest.Bytes([]byte("example")), Harness: "example.v1"}
	profile, input := contracts.ProfileSpec{Runtime: runtime}.WithDefaults(), json.RawMessage(`{"n":9007199254740993}`)
	artifact := contracts.Manifest{
		Namespace: contracts.Namespace{Tenant: "acme", Scope: "default"},
		Tool:      "echo",
		Kind:      contracts.KindTool,
		Source:    "def echo(n):\n    return n\n",
		Signature: contracts.Signature{
			Function:     "echo",
			InputSchema:  []byte(`{"type":"object"}`),
			OutputSchema: []byte(`{}`),
		},
		Runtime: runtime,
		Profile: of(profile),
		Policy:  contracts.Policy{Rule: contracts.RuleSuite},
	}
	ticket := contracts.Ticket{
		Operation:    "acme/default/order-1",
		Epoch:        "first",
		DispatchByMS: 1_800_000_010_000,
		Artifact:     of(artifact),
		Input:        of(input),
		Profile:      of(profile),
	}
	usage := contracts.Usage{WallMS: new(int64(12)), CPUMS: new(int64(9)), MaxRSSBytes: new(int64(1 << 23))}
	attest := func(outcome contracts.Outcome, usage contracts.Usage, result contracts.Result) evidenceVector {
		report, err := contracts.Attest(key, ticket, outcome, usage, result)
		noError(t, err)
		message := "qilbee.evidence.v1\n" + string(of(report.Evidence.Evidence))
		if !ed25519.Verify(key.Public().(ed25519.PublicKey), []byte(message), report.Evidence.Signature) {
			t.Errorf("the signature of %s is not over the message that the specification gives", outcome)
		}
		return evidenceVector{report, message}
	}
	document, err := strictjson.Marshal(map[string]any{
		"digests":  digests,
		"refused":  refusedVectors(t, key, ticket),
		"dispatch": executor.Dispatch{Ticket: ticket, Artifact: artifact, Profile: profile, Input: input, Wait: 200},
		"key":      map[string]string{"seed": hex.EncodeToString(seed), "public": contracts.PublicKey(key)},
		"reports": []evidenceVector{
			attest(
				contracts.OutcomeSucceeded, usage,
				contracts.Result{Output: []byte(`9007199254740993`), Logs: "hello\n"},
			),
			attest(
				contracts.OutcomeFailed, usage,
				contracts.Result{Error: &contracts.Failure{Code: contracts.FailTimeout, Message: "too slow"}},
			),
			attest(contracts.OutcomeForgotten, contracts.Usage{}, contracts.Result{}),
			attest(
				contracts.OutcomeNotStarted,
				contracts.Usage{WallMS: new(int64), CPUMS: new(int64), MaxRSSBytes: new(int64)},
				contracts.Result{Error: &contracts.Failure{Code: contracts.FailNotReceived, Message: "fenced"}},
			),
		},
	})
	noError(t, err)
	published(t, "vectors.json", document)
}

// withFeatures answers the methods of every feature, so that a handler has their paths.
type withFeatures struct{ executor.Executor }

func (withFeatures) Stage(context.Context, executor.Staging) ([]digest.Digest, error) {
	return nil, nil
}

func (withFeatures) PutFile(context.Context, string, contracts.Content, io.Reader) error { return nil }

func (withFeatures) OpenFile(context.Context, executor.FileQuery) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewBufferString("bytes")), nil
}

func (withFeatures) CheckIn(context.Context, executor.CheckIn) (executor.StopProgress, error) {
	return executor.StopProgress{}, nil
}

func (withFeatures) Events(context.Context, executor.EventQuery) (executor.Events, error) {
	return executor.Events{}, nil
}

// TestThePublishedExecutorProtocol describes the protocol from its Go types,
// and shows that the handler has each path and reads each message.
func TestThePublishedExecutorProtocol(t *testing.T) {
	type (
		Empty    struct{}
		ListFrom struct {
			After string `json:"after"`
		}
		Tickets struct {
			Tickets []contracts.Ticket `json:"tickets"`
		}
		// Problem lacks the member that only a platform sends.
		Problem struct {
			Title  string         `json:"title"`
			Status int            `json:"status"`
			Code   contracts.Code `json:"code" doc:"Stable name of the refusal."`
			Detail string         `json:"detail"`
		}
		MissingFiles struct {
			Missing []digest.Digest `json:"missing"`
		}
	)
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	content := func(mediaType string, value any) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{mediaType: {Schema: schemas.Schema(reflect.TypeOf(value), true, "")}}
	}
	api := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Qilbee executor protocol", Version: strconv.Itoa(executor.Protocol)},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"credential": {Type: "http", Scheme: "bearer"}},
		},
		Security: []map[string][]string{{"credential": {}}},
	}
	accepts := func(credential string) bool { return credential == "secret" }
	handler := remote.Handler(withFeatures{scripted.New(scripted.NewRuntime())}, accepts, slog.Default())
	post := func(path string, body []byte) *httptest.ResponseRecorder {
		request, reply := httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer secret")
		handler.ServeHTTP(reply, request)
		return reply
	}
	add := func(name, summary string, request, reply map[string]*huma.MediaType, query ...*huma.Param) {
		api.AddOperation(&huma.Operation{
			OperationID: name, Method: http.MethodPost, Path: "/v1/" + name, Summary: summary, Parameters: query,
			RequestBody: &huma.RequestBody{Required: true, Content: request},
			Responses: map[string]*huma.Response{
				"200":     {Description: "OK", Content: reply},
				"default": {Description: "A refusal", Content: content(problem.ContentType, Problem{})},
			},
		})
	}
	for _, o := range []struct {
		name, summary  string
		request, reply any
	}{
		{"info", "Describe the executor as it is now", Empty{}, executor.Info{}},
		{"describe", "Load a source with no effect, and find how to call it", executor.DescribeRequest{Source: "{}"}, executor.Description{}},
		{"dispatch", "Start an operation, at most once", executor.Dispatch{}, remote.DispatchReply{}},
		{"status", "Report on an operation, or fence it", executor.Query{}, contracts.Report{}},
		{"cancel", "Stop an operation, or fence it", executor.Query{}, contracts.Report{}},
		{"answer", "Tell a composite what became of a child", executor.Answer{}, Empty{}},
		{"unacknowledged", "List ended operations whose results are still kept", ListFrom{}, Tickets{}},
		{"acknowledge", "Allow results to be dropped", executor.Acknowledgement{}, Empty{}},
		{"recall", "List the journal's entries, after a restore", executor.Position{}, executor.Recollection{}},
		{"stage", "Keep files for an operation, and list those still to be sent (feature files)", executor.Staging{}, MissingFiles{}},
		{"events", "Wait for an operation's logs and progress (feature events)", executor.EventQuery{}, executor.Events{}},
		{"check-in", "Say what a server needs before a stop (feature drain)", executor.CheckIn{}, executor.StopProgress{}},
	} {
		add(o.name, o.summary, content("application/json", o.request), content("application/json", o.reply))
		body, err := strictjson.Marshal(o.request)
		noError(t, err)
		reply := post("/v1/"+o.name, body)
		err = strictjson.UnmarshalRequest(reply.Body.Bytes(), reflect.New(reflect.TypeOf(o.reply)).Interface())
		if err != nil || reply.Code != http.StatusOK {
			t.Errorf("%s answered %d %s: %v", o.name, reply.Code, reply.Body, err)
		}
	}
	raw := map[string]*huma.MediaType{"application/octet-stream": {}}
	inQuery := func(name string) *huma.Param {
		return &huma.Param{Name: name, In: "query", Required: true, Schema: &huma.Schema{Type: "string"}}
	}
	add("put-file", "Send a staged file, with its size as the Content-Length (feature files)",
		raw, content("application/json", Empty{}), inQuery("operation"), inQuery("digest"))
	add("open-file", "Read a file that an operation wrote (feature files)",
		content("application/json", executor.FileQuery{}), raw)
	for path, want := range map[string]string{"/v1/put-file?operation=a&digest=b": "{}", "/v1/open-file": "bytes"} {
		if reply := post(path, []byte("{}")); reply.Code != http.StatusOK || reply.Body.String() != want {
			t.Errorf("%s answered %d %s", path, reply.Code, reply.Body)
		}
	}
	// The rest are open: their readers ignore members that they do not know.
	for name, open := range schemas.Map() {
		open.AdditionalProperties = !slices.Contains(closedSchemas(schemas), name)
	}
	code := schemas.Map()["Failure"].Properties["code"]
	code.Description = fmt.Sprintf("In a result, one of %v for failed, and one of %v for not_started.",
		contracts.OutcomeFailed.FailureCodes(), contracts.OutcomeNotStarted.FailureCodes())
	failure := schemas.Map()["Result"].Properties["error"]
	// huma assumes that a struct is never null.
	*failure = huma.Schema{AnyOf: []*huma.Schema{{Ref: failure.Ref}, {Type: "null"}}}
	document, err := json.Marshal(api)
	noError(t, err)
	published(t, "executor.openapi.json", document)
}
