package python_test

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

// Frameworks share an environment where they can, since building one costs more than any test.
var (
	newestFrameworks = []string{
		"mcp==2.4.1", "fastmcp==4.2.12", "langchain-core==1.9.8",
		"openai-agents==0.30.0", "pydantic-ai-slim==2.85.0", "smolagents==1.26.0",
	}
	earlierMCP = []string{"mcp==1.30.0", "fastmcp==2.14.7"}
)

// frameworkCall is a call of a fixture's tool, which has an output or else fails.
type frameworkCall struct {
	function, input, output string
	code                    contracts.FailureCode
	says                    string
	logs                    []string
	progress                []contracts.Progress
}

var orderCalls = []frameworkCall{
	{function: "total", input: `{"order": {"item": "pen", "count": 2}, "discount": 1}`, output: `{"total":19}`},
	{
		function: "total",
		input:    `{"order": {"item": "unicorn"}}`,
		code:     contracts.FailException,
		says:     "OutOfStockError",
	},
	{
		function: "total", input: `{"order": {"item": "moon"}}`,
		code: contracts.FailInvalidInput, says: "input['order']['item']: Value error, is not for sale",
	},
}

func greetCalls(unavailable string, logs ...string) []frameworkCall {
	return append(
		slices.Clone(orderCalls),
		frameworkCall{function: "greet", input: `{"name": "Ada"}`, output: `"Hello, Ada"`, logs: logs},
		frameworkCall{
			function: "greet",
			input:    `{"name": "service"}`,
			code:     contracts.FailException,
			says:     unavailable,
		},
	)
}

func refuseCall(code contracts.FailureCode, says string) frameworkCall {
	return frameworkCall{function: "refuse", input: `{"name": "no"}`, code: code, says: says}
}

func TestFrameworks(t *testing.T) {
	shared := withPyPI(t)
	mcpCalls := greetCalls("roots", "info: greeting")
	mcpCalls[len(orderCalls)].progress = []contracts.Progress{{Done: 1, Total: 2}}
	for _, test := range []struct {
		name, fixture string
		packages      []string
		calls         []frameworkCall
	}{
		{"MCP 1", "mcp_sdk.py", earlierMCP, mcpCalls},
		{"MCP 2", "mcp_sdk.py", newestFrameworks, mcpCalls},
		{"FastMCP 2", "fast_mcp.py", earlierMCP, mcpCalls},
		{"FastMCP 4", "fast_mcp.py", newestFrameworks, mcpCalls},
		{"LangChain", "lang_chain.py", newestFrameworks, append(
			greetCalls("the injected argument user is not available", "greeting qilbee []"),
			refuseCall(contracts.FailException, "ToolException: no"),
			frameworkCall{function: "refuse", input: `{"name": "x"}`, code: contracts.FailException, says: "NotImplemented"},
			frameworkCall{function: "reply", input: `{"status": "success"}`, output: `"qilbee"`},
			frameworkCall{function: "reply", input: `{"status": "error"}`, code: contracts.FailException, says: "status error"},
			frameworkCall{
				function: "greet", input: `{"name": "service", "user": "root"}`,
				code: contracts.FailInvalidInput, says: "a caller cannot give",
			},
		)},
		{"OpenAI Agents", "openai_agents.py", newestFrameworks, append(
			greetCalls("the run's context is not available"), refuseCall(contracts.FailInvalidInput, "not today"),
		)},
		{"PydanticAI", "pydanticai.py", newestFrameworks, append(
			greetCalls("the run's deps is not available"), refuseCall(contracts.FailException, "ModelRetry: no"),
		)},
		{"smolagents", "smol_agents.py", newestFrameworks, []frameworkCall{
			{function: "repeat", input: `{"text": "ab"}`, output: `"abab"`},
			{function: "repeat", input: `{"text": "a", "times": 2.0}`, code: contracts.FailInvalidInput, says: "times"},
			{function: "Divide", input: `{"by": 8}`, output: `1.5`},
			{function: "Divide", input: `{"by": 0}`, code: contracts.FailException, says: "ZeroDivisionError"},
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := &rig{t, shared.python, shared.profile}
			tools := r.pushAllAsListed(executor.DescribeRequest{
				Source: r.fixture(test.fixture), Modules: contracts.Modules{"shop.py": r.fixture("shop.py")},
				Packages: test.packages,
			})
			for _, call := range test.calls {
				r.expectCall(tools[call.function], call)
			}
			testFrameworkFiles(r, test.name, test.packages)
		})
	}
	t.Run("preloading", func(t *testing.T) {
		const imports = "from fastmcp import FastMCP\nfrom langchain_core.tools import tool\n" +
			"import agents, pydantic_ai, smolagents, requests"
		(&rig{t, shared.python, shared.profile}).expectSkipped(imports, newestFrameworks, `[]`)
	})
	t.Run("models", func(t *testing.T) { testFilesInModels(&rig{t, shared.python, shared.profile}, newestFrameworks) })
	t.Run("choosing", func(t *testing.T) { testChoosingAMarkedTool(&rig{t, shared.python, shared.profile}) })
	t.Run("mounted", func(t *testing.T) { testAMountedServersTool(&rig{t, shared.python, shared.profile}) })
	t.Run("serverless", func(t *testing.T) { testAToolWithNoServer(&rig{t, shared.python, shared.profile}) })
	t.Run("imports", func(t *testing.T) { testAnotherToolsImports(&rig{t, shared.python, shared.profile}) })
}

func (r *rig) fixture(name string) string {
	text, err := os.ReadFile("testdata/frameworks/" + name)
	if err != nil {
		r.Fatal(err)
	}
	return string(text)
}

// parameters is the part of a schema that must be the framework's own.
type parameters struct {
	Properties map[string]struct{ Description string }
	Required   []string
}

// pushAllAsListed pushes each tool by its name, and compares it with what the fixture's _listed gets from the framework.
func (r *rig) pushAllAsListed(request executor.DescribeRequest) map[string]pushed {
	request.ListTools = true
	listing, err := r.describeAs(request)
	if err != nil {
		r.Fatal(err)
	}
	request.ListTools = false
	oracle := pushed{r, contracts.Manifest{
		Tool: "tool", Source: request.Source, Modules: request.Modules, Packages: listing.Packages,
		Signature: contracts.Signature{Function: "_listed", InputSchema: []byte(`{}`), OutputSchema: []byte(`{}`)},
	}}
	var own map[string]struct {
		Description string
		Schema      parameters
	}
	result := oracle.call(`{}`).Result
	if err := json.Unmarshal(result.Output, &own); err != nil || len(own) != len(listing.Tools) {
		r.Fatalf(
			"listed %v, but the framework has %v: %+v", listing.Tools, slices.Collect(maps.Keys(own)), result.Error,
		)
	}
	tools := map[string]pushed{}
	for _, listed := range listing.Tools {
		request.Function = listed.Name
		tool := r.pushAs(request)
		var got parameters
		if err := json.Unmarshal(tool.artifact.InputSchema, &got); err != nil {
			r.Fatal(err)
		}
		want := own[listed.Name]
		if tool.artifact.Description != want.Description || !reflect.DeepEqual(got, want.Schema) {
			r.Errorf("%s is %q with %+v, want %+v", listed.Name, tool.artifact.Description, got, want)
		}
		if tool.artifact.Function != listed.Function {
			r.Errorf(
				"%s has the function %s, but is listed with %s", listed.Name, tool.artifact.Function, listed.Function,
			)
		}
		tools[listed.Name], tools[listed.Function] = tool, tool
	}
	return tools
}

func (r *rig) expectCall(tool pushed, call frameworkCall) {
	r.Helper()
	if tool.rig == nil {
		r.Fatalf("no tool has the function %s", call.function)
	}
	d := newDisk(r.T)
	e := d.call(tool, call.input)
	if call.code == "" && !slices.Equal(d.progress, call.progress) {
		r.Errorf("%s reports %v, want %v", call.function, d.progress, call.progress)
	}
	if call.code == "" {
		r.expectOutput(e, call.output)
	} else {
		r.expectFailure(e, call.code, call.says)
	}
	if failure := e.Result.Error; failure != nil && failure.Code == contracts.FailException &&
		len(failure.Exception) > 0 && !strings.Contains(failure.Traceback, `File "tool.py"`) {
		r.Errorf("%s fails without its own frames: %s", call.function, failure.Traceback)
	}
	for _, line := range call.logs {
		if !strings.Contains(e.Result.Logs, line) {
			r.Errorf("the logs of %s lack %q: %s", call.function, line, e.Result.Logs)
		}
	}
}

func testChoosingAMarkedTool(r *rig) {
	const (
		server = "from mcp.server.fastmcp import FastMCP\nmcp = FastMCP()\n"
		add    = "@mcp.tool(name='sum')\ndef add(a: int) -> int: return a + 1\n"
	)
	for _, test := range []struct{ source, beside, wanted, function, refusal string }{
		{source: server + add + "def helper(): pass\ndef run(): mcp.run()", function: "add"},
		{source: server + add, wanted: "add", function: "add"},
		{source: server + add + "def run(a): return add(a)", function: "run"},
		{source: "from app import mcp", beside: server + add, wanted: "add", function: "sum"},
		{source: "import app", beside: server + add, function: "sum"},
		{source: "import app\ndef plain(a): return app.add(a)", beside: server + add, function: "plain"},
		{source: server + add, wanted: "gone", refusal: "cannot be loaded: there is no function 'gone'"},
		{source: server + add + "@mcp.tool()\ndef two(): pass", refusal: "more than one tool (sum, two)"},
		{source: server + "raise RuntimeError('Set OPENAI_API_KEY')", refusal: "needs an API key"},
	} {
		request := executor.DescribeRequest{Source: test.source, Function: test.wanted, Packages: earlierMCP}
		if test.beside != "" {
			request.Modules = contracts.Modules{"app.py": test.beside}
		}
		if test.refusal != "" {
			_, err := r.describeAs(request)
			if err == nil || !strings.Contains(err.Error(), test.refusal) {
				r.Errorf("%q: got %v, want %q", test.source, err, test.refusal)
			}
			continue
		}
		tool := r.pushAs(request)
		if tool.artifact.Function != test.function {
			r.Errorf("%q: chose %s, want %s", test.source, tool.artifact.Function, test.function)
		}
		r.expectOutput(tool.call(`{"a": 1}`), `2`)
	}

	// A move keeps the signature, so a function that was released without its framework is still called directly.
	tool := r.pushAs(executor.DescribeRequest{Source: server + add, Packages: earlierMCP})
	tool.artifact.InputSchema = []byte(`{}`)
	r.expectFailure(tool.call(`{"a": 1.5}`), contracts.FailInvalidInput, "integer")
	tool.artifact.Framework, tool.artifact.Source = "", server+"@mcp.tool()\ndef add(a: list): return a + [1]\n"
	r.expectFailure(tool.call(`{"a": "[0]"}`), contracts.FailException, "TypeError") // the SDK would parse the text
}

func testAMountedServersTool(r *rig) {
	const source = `from fastmcp import FastMCP
inner, middle, outer = FastMCP("inner"), FastMCP("middle"), FastMCP("outer")
@inner.tool
def add(a: int) -> int: return a + 1
middle.mount(inner, "sums")
outer.mount(middle, "maths")
`
	for _, packages := range [][]string{earlierMCP, newestFrameworks} {
		tool := r.pushAs(executor.DescribeRequest{Source: source, Function: "add", Packages: packages})
		if tool.artifact.Framework != "fastmcp" {
			r.Errorf("with %s, the framework is %q", packages, tool.artifact.Framework)
		}
		r.expectOutput(tool.call(`{"a": 1}`), `2`)
	}
}

func testAToolWithNoServer(r *rig) {
	const source = `from fastmcp.tools import tool
@tool(name="add-one", description="The mark's.")
def add(a: int) -> int:
    "The function's."
    return a + 1
`
	tool := r.pushAs(executor.DescribeRequest{Source: source, Function: "add-one", Packages: newestFrameworks})
	if a := tool.artifact; a.Framework != "fastmcp" || a.Description != "The mark's." {
		r.Errorf("the framework is %q, and the description %q", a.Framework, a.Description)
	}
	r.expectOutput(tool.call(`{"a": 1}`), `2`)
}

func testAnotherToolsImports(r *rig) {
	const source = `from mcp.server.fastmcp import FastMCP
mcp = FastMCP()
@mcp.tool(name="screenshot")
def grab(): import pyautogui
@mcp.tool()
def twice(): grab(), grab()
@mcp.tool()
def add(a: int) -> int: return a + 1
`
	for _, test := range []struct {
		more, function string
		list, refused  bool
	}{
		{function: "add"},
		{list: true},
		{function: "screenshot", refused: true},
		{function: "twice", refused: true},
		{more: "@mcp.tool()\ndef ask(): mcp.call_tool('screenshot', {})", function: "ask", refused: true},
		{more: "steps = [twice]", function: "add", refused: true},
		{more: "@mcp.resource('a://b')\ndef page(): import pyautogui", function: "add", refused: true},
	} {
		_, err := r.describeAs(executor.DescribeRequest{
			Source: source + test.more, Function: test.function, ListTools: test.list, Packages: earlierMCP,
		})
		if (err != nil) != test.refused || (err != nil && !strings.Contains(err.Error(), "add --with pyautogui")) {
			r.Errorf("%+v: got %v", test, err)
		}
	}
}
