package node_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/node"
	"github.com/qilbee-tools/platform/executor/worker"
)

func TestAnAbsentNodeIsMissing(t *testing.T) {
	if _, err := node.New(
		t.Context(),
		node.Config{Interpreter: t.TempDir() + "/node"},
	); !errors.Is(
		err,
		node.ErrMissing,
	) {
		t.Errorf("got %v", err)
	}
}

func TestAnEmptySourceIsInvalid(t *testing.T) {
	r := newRig(t, "", "")
	if _, err := r.describe(executor.DescribeRequest{Tool: "probe"}); !errors.Is(err, contracts.InvalidSource) ||
		!strings.Contains(err.Error(), "has no function") {
		t.Errorf("got %v", err)
	}
	if err := worker.Probe(t.Context(), r.runner); err != nil {
		t.Error(err)
	}
}

func TestChoosingAFunction(t *testing.T) {
	const (
		script = `const helper = (text) => text.trim();
function wordCount(text) { return helper(text).split(" ").length; }
if (process.env.TOKEN === undefined) throw new Error("no API key");
if (require.main === module) throw new Error("run as a program");`
		module = `export const first = () => 1; export function second() {} function hidden() {}`
	)
	for _, c := range []struct{ source, tool, function, want string }{
		{script, "other", "", "wordCount"},
		{script, "other", "helper", "helper"},
		{script, "other", "absent", `there is no function "absent"; the file defines: helper, wordCount`},
		{module, "Sec-ond", "", "second"},
		{module, "other", "", "more than one function could be the tool (first, second)"},
		{module + "\nexport default () => 3;", "other", "", "default"},
	} {
		request := executor.DescribeRequest{Tool: c.tool, Function: c.function, Secrets: []string{"TOKEN"}}
		described, err := newRig(t, "tool.js", c.source).describe(request)
		if described.Function != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %q, %v", c, described.Function, err)
		}
	}

	r := newRig(t, "tool.js", script)
	_, err := r.describe(executor.DescribeRequest{Tool: "tool"})
	if !errors.Is(err, contracts.InvalidSource) || !strings.Contains(err.Error(), "(tool.js:3:44)\nA tool gets") {
		t.Errorf("without its secret: got %v", err)
	}
}

func TestDescribingAFunction(t *testing.T) {
	r := values(t)
	described := must(r.describe(executor.DescribeRequest{Tool: "add"}))
	if described.Description != "Adds exactly." ||
		!strings.Contains(string(described.InputSchema), `"required":["a"]`) {
		t.Errorf("got %q, %s", described.Description, described.InputSchema)
	}
	listed := must(r.describe(executor.DescribeRequest{Tool: "add", ListTools: true}))
	if len(listed.Tools) < 2 || listed.Tools[1] != (contracts.SourceTool{Name: "identity", Function: "identity"}) {
		t.Errorf("got %v", listed.Tools)
	}
}

func TestALoadErrorIsPlainText(t *testing.T) {
	_, err := newRig(t, "tool.js", `throw new Error("\x1b[1;31mred\x1b[0m.")`).describe(executor.DescribeRequest{})
	if err == nil || !strings.Contains(err.Error(), "Error: red.\n") {
		t.Errorf("got %q", err)
	}
}
