package conformance

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// rpc sends one MCP request with no session, and returns its result, from JSON or from the last event of a stream.
func rpc[T any](c caller, method string, params any) T {
	a := c.send("POST ~/mcp", map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	if strings.HasPrefix(a.header.Get("Content-Type"), "text/event-stream") {
		a.body = a.body[bytes.LastIndex(a.body, []byte("data:"))+len("data:"):]
	}
	reply := must[struct {
		Result *T `json:"result"`
	}](a)
	c.t.require(reply.Result != nil, "%s, which has no result", a)
	return *reply.Result
}

func (c caller) mcpTools() (names []string) {
	type list struct {
		Tools []struct {
			Name string `json:"name"`
		} `json:"tools"`
	}
	for _, entry := range rpc[list](c, "tools/list", struct{}{}).Tools {
		names = append(names, entry.Name)
	}
	return names
}

// callMCP calls an MCP tool, and requires that its result is an error or is not.
func callMCP[T any](c caller, name string, arguments any, wantError bool) (structured T) {
	result := rpc[struct {
		IsError    bool            `json:"isError"`
		Structured json.RawMessage `json:"structuredContent"`
	}](c, "tools/call", map[string]any{"name": name, "arguments": arguments})
	err := strictjson.Unmarshal(result.Structured, &structured)
	c.t.require(err == nil && result.IsError == wantError,
		"%s gave %s, with isError %v; want %v", name, result.Structured, result.IsError, wantError)
	return structured
}

type agentReceipt struct {
	ID     string          `json:"invocation_id"`
	State  contracts.State `json:"state"`
	Repeat bool            `json:"repeat"`
	Output json.RawMessage `json:"output"`
}

func (c caller) callTool(id string, input scripted.Input, wantError bool) agentReceipt {
	arguments := map[string]any{"name": tool, "input": input, "invocation_id": id}
	return callMCP[agentReceipt](c, "call_tool", arguments, wantError)
}

func mcpChecksTheOrigin(t *checker) {
	page := t.admin
	page.origin = "https://elsewhere.invalid"
	status := page.send("POST ~/mcp", []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)).status
	t.require(status == http.StatusForbidden, "a request from another origin was answered %d; want 403", status)
}

func mcpFollowsTheKey(t *checker) {
	t.install()
	t.as("").send("POST ~/mcp", []byte(`{}`)).refused(contracts.Unauthenticated)
	reader := t.key("reader", contracts.CanRead)
	offered := reader.mcpTools()
	needsMore := func(name string) bool { return name == tool || name == "call_tool" || name == "propose_tool" }
	t.require(slices.Contains(offered, "search_tools") && !slices.ContainsFunc(offered, needsMore),
		"a key that can only read is offered %v", offered)
	reader.callTool("unoffered", scripted.Input{Tag: "unoffered"}, true)
	t.unused("unoffered")
	t.require(slices.Contains(t.admin.mcpTools(), tool), "the one released tool is not listed")

	must[contracts.Key](t.admin.revokeKey(reader))
	reader.send("POST ~/mcp", []byte(`{}`)).refused(contracts.Unauthenticated)
}

func mcpCallsOnce(t *checker) {
	t.installWithNetwork()
	t.require(!slices.Contains(t.admin.mcpTools(), tool), "a tool with network access is listed directly")
	t.admin.callTool("", scripted.Input{Tag: "nameless"}, true)
	t.dispatched("nameless", 0)

	for i, gateway := range append(t.gateways(), t.admin) {
		got := gateway.callTool("once", scripted.Input{Tag: "once", Value: []byte(`9007199254740993`)}, false)
		t.require(string(got.Output) == `9007199254740993`, "the output is %s", got.Output)
		t.require(got.Repeat == (i > 0), "request %d under one ID has repeat %v", i+1, got.Repeat)
	}
	t.admin.callTool("once", scripted.Input{Tag: "once", Value: []byte(`9007199254740992`)}, true)
	t.dispatchedOnce("once")
}

func searchFollowsReleases(t *checker) {
	finds := func(release int) {
		for _, gateway := range t.gateways() {
			for _, found := range []contracts.SearchResult{
				must[contracts.SearchResult](gateway.get("~/search?q=tools")),
				callMCP[contracts.SearchResult](gateway, "search_tools", map[string]string{"query": "tools"}, false),
			} {
				t.require(len(found.Hits) == min(release, 1) &&
					(release == 0 || (found.Hits[0].Release == release && found.Hits[0].SuccessRate == nil)),
					"a search found %s; want release %d, with no success rate", t.encode(found), release)
			}
		}
	}
	finds(0)
	first := t.install()
	finds(1)
	t.ship(scripted.Source{Revision: "second"})
	finds(2)
	t.rollback(1)
	finds(3)
	t.revoke(first)
	finds(0)
}
