package mcp_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/gateway/mcp"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// bothWays gives an agent over each transport.
func bothWays(t *testing.T, s *qilbeetest.Server) map[string]agent {
	return map[string]agent{
		"http":  overHTTP(t, s, contracts.CanRead, contracts.CanInvoke),
		"stdio": overStreams(t, mcp.Server{Client: s.Client}),
	}
}

func (a agent) call(tool, arguments string) *sdk.CallToolResult {
	return must(a.session.CallTool(a.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}))
}

func TestArgumentsAreMendedAndARepeatGetsItsFirstReceipt(t *testing.T) {
	s := start(t)
	const example = `{"input": {"höhe": 1}, "expected": [1, null, 2]}`
	const body = ": return [höhe, sides, n]"
	qilbeetest.Ship(t, s.Client, "box", "def run(höhe: int, sides: list[int] | None = None, n: int = 2)"+body, example)
	agents := bothWays(t, s)
	const call = `{"name": "box", "input": "{\"hohe\": \"%d\", \"sides\": \"[4]\", \"n\": null}", "invocation_id": %q}`
	for id, a := range agents {
		listed := string(must(json.Marshal(must(a.session.ListTools(t.Context(), nil)))))
		if !strings.Contains(listed, `"hohe":`) || strings.Contains(listed, `"höhe":`) {
			t.Errorf("the list is %s", listed)
		}
		a.expect("box", `{"hohe": 3}`, `"output":[3,null,2]`)
		a.expect("box", `{"hohe": "tall"}`, "isError", "invalid_input", "describe_tool gives")
		a.expect("search_tools", `{"query": "box", "limit": "1"}`, `"tool":"box"`)
		if first := a.expect("call_tool", fmt.Sprintf(call, 3, id), `"output":[3,[4],2]`); first["repeat"] != nil {
			t.Errorf("a first call is marked: %v", first)
		}
	}
	// This release would take the same arguments as they are.
	qilbeetest.Ship(t, s.Client, "box", "def run(höhe=0, sides=None, n=2, hohe=0)"+body, example)
	for id, a := range agents {
		a.expect("call_tool", fmt.Sprintf(call, 3, id), `"output":[3,[4],2]`, `"repeat":true`, "first_called_at")
		fresh := a.expect("call_tool", fmt.Sprintf(call, 4, id), "isError", "idempotency_conflict")["fresh_invocation_id"]
		a.expect("call_tool", fmt.Sprintf(call, 4, fresh), `"output":[0,"[4]",null]`)
	}
}

func TestALongResultIsSentOnceInPieces(t *testing.T) {
	s := start(t)
	qilbeetest.Ship(t, s.Client, "long", "def run(n: int): return {'z': 'é✓' * n, 'a': n}",
		`{"input": {"n": 0}, "succeeds": true}`)
	for id, a := range bothWays(t, s) {
		result := a.call("call_tool", fmt.Sprintf(`{"name": "long", "input": {"n": 40000}, "invocation_id": %q}`, id))
		var whole strings.Builder
		for {
			head, piece := result.Content[0].(*sdk.TextContent).Text, result.Content[1].(*sdk.TextContent).Text
			if result.IsError || result.StructuredContent != nil || len(head)+len(piece) > 32<<10 {
				t.Fatalf("%s came with %d bytes", head, len(piece))
			}
			whole.WriteString(piece)
			var answer struct {
				Cut struct {
					Next int `json:"next_offset"`
				}
			}
			if must(0, json.Unmarshal([]byte(head), &answer)); answer.Cut.Next == 0 {
				break
			}
			result = a.call("get_receipt", fmt.Sprintf(`{"invocation_id": %q, "offset": %d}`, id, answer.Cut.Next))
		}
		var got struct{ Output struct{ Z string } }
		if must(0, json.Unmarshal([]byte(whole.String()), &got)); got.Output.Z != strings.Repeat("é✓", 40000) {
			t.Errorf("the pieces make %d bytes", whole.Len())
		}
		a.expect("get_receipt", fmt.Sprintf(`{"invocation_id": %q, "offset": -1}`, id), "isError", "must be from 0")
	}
}

const makesFiles = `from pathlib import Path
def run(size: int):
    files = {"a.png": b"\x89PNG\r\n\x1a\n", "b.png": b"no image", "c.csv": b"x,y", "d.bin": bytes(size)}
    for name, content in files.items():
        Path(name).write_bytes(content)
    return [Path(name) for name in files]
`

func TestFilesAreContentAndResources(t *testing.T) {
	s := start(t)
	qilbeetest.Ship(t, s.Client, "files", makesFiles, `{"input": {"size": 1}, "succeeds": true}`)
	for id, a := range bothWays(t, s) {
		uris, images := map[string]string{}, 0
		call := fmt.Sprintf(`{"name": "files", "input": {"size": 5000000}, "invocation_id": "a:%s"}`, id)
		for _, content := range a.call("call_tool", call).Content {
			switch content := content.(type) {
			case *sdk.ResourceLink:
				uris[content.Name] = content.URI
			case *sdk.ImageContent:
				images++
			}
		}
		if len(uris) != 4 || images != 1 {
			t.Fatalf("it gave %d images, and %v", images, uris)
		}
		read := func(a agent, uri string) (*sdk.ReadResourceResult, error) {
			return a.session.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: uri})
		}
		if got := must(read(a, uris["c.csv"])); got.Contents[0].Text != "x,y" || got.CacheScope != "private" {
			t.Errorf("%+v", got)
		}
		if got := must(read(a, uris["b.png"])).Contents[0]; string(got.Blob) != "no image" {
			t.Errorf("%+v", got)
		}
		if _, err := read(a, uris["d.bin"]); err == nil || !strings.Contains(err.Error(), "4 MiB") {
			t.Errorf("a large file gave %v", err)
		}
		if _, err := read(a, uris["c.csv"]+"0"); err == nil {
			t.Error("a position past the last was read")
		}
		if _, err := read(overHTTP(t, s, contracts.CanInvoke), uris["c.csv"]); (err == nil) != (id == "http") {
			t.Errorf("the caller over HTTP read the file made over %s: %v", id, err)
		}
	}
}

func TestAWrongCaseHasAWayOnForEachKey(t *testing.T) {
	s := start(t)
	const square = `{"name": %q, "source": "def run(n: int) -> int: return n * n", "cases": [%s]%s}`
	const right = `{"input": {"n": 3}, "expected": 9}`
	qilbeetest.Ship(t, s.Client, "square", double, `{"input": {"n": 3}, "expected": 6}`)
	a := overHTTP(t, s, contracts.CanDevelop, contracts.CanEvaluate, contracts.CanPublish)
	a.expect("propose_tool", fmt.Sprintf(square, "square", right, ""), "isError", "cases_changed", "a new name")
	a.expect("propose_tool", fmt.Sprintf(square, "square", oneCase, ""), "isError", "rejected", "a new name")
	if next := a.expect("propose_tool", fmt.Sprintf(square, "square2", right, ""))["next"]; next != "It is released." {
		t.Errorf("a key that cannot call is told: %s", next)
	}

	admin := overHTTP(t, s, contracts.Capabilities()...)
	admin.expect("propose_tool", fmt.Sprintf(square, "square", right, ""), "isError", "with replace_cases")
	admin.expect("propose_tool", fmt.Sprintf(square, "square", right, `, "replace_cases": true`), `"release":2`)
	admin.expect(
		"describe_tool",
		`{"name": "square"}`,
		`"wall_ms":10000`,
		`"examples":[{"input":{"n":3},"expected":9}]`,
	)

	admin.expect("call_tool", `{"name": "square", "input": {"n": 4}, "invocation_id": "four"}`)
	admin.expect("add_case", `{"name": "square2", "invocation_id": "four"}`, "isError", "which is square")
	admin.expect("add_case", `{"name": "square", "invocation_id": "four"}`, `"added":true`)
}

func TestTheFirstTwentyToolsStayListed(t *testing.T) {
	t.Parallel()
	s := qilbeetest.Start(t, qilbeetest.Options{Runner: naming{}})
	const anyCase = `{"input": {}, "succeeds": true}`
	for i := range 20 {
		qilbeetest.Ship(t, s.Client, fmt.Sprint("tool", i), "First.", anyCase)
	}
	a := overHTTP(t, s, contracts.CanRead, contracts.CanInvoke)
	before := slices.Sorted(slices.Values(a.tools()))
	qilbeetest.Ship(t, s.Client, "another", "Later "+strings.Repeat("and later ", 100), anyCase)
	qilbeetest.Ship(t, s.Client, "tool3", "Second.", anyCase)
	if after := slices.Sorted(slices.Values(a.tools())); !slices.Equal(before, after) || len(after) != 28 {
		t.Errorf("%v became %v", before, after)
	}
	damaged := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/releases/1") {
			problem.From(contracts.Internal.Errorf("damaged")).ServeHTTP(w, r)
			return
		}
		s.Platform.ServeHTTP(w, r)
	}))
	defer damaged.Close()
	if listed := bridgeTo(t, damaged.URL, s.Token).tools(); !slices.Contains(listed, "another") {
		t.Errorf("without tool3's first release, the list is %v", listed)
	}
	if hits := must(json.Marshal(a.expect("search_tools", `{"query": "later"}`, "another")["hits"])); len(hits) > 300 {
		t.Errorf("a hit is %s", hits)
	}
}
