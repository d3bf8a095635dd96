package released_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A toolCall is a call with the output that it must have.
type toolCall struct {
	call
	output string
}

// toolCalls has a call of every tool that the release left callable, under IDs that start with round.
func (s *scenario) toolCalls(round string) []toolCall {
	at := func(by user, tool, input, output string) toolCall {
		return toolCall{call{by, tool, input, round + "-" + tool}, output}
	}
	return []toolCall{
		at(s.agent, "double", `{"n":5}`, "10"),
		at(s.tenant, "double", `{"n":5}`, "15"),
		at(s.agent, "quadruple", `{"n":5}`, "20"),
		at(s.agent, "version", `{}`, "1.0"),
		at(s.agent, "zone", `{}`, "JST"),
		at(s.agent, "order", `{"item":"`+round+`-pen"}`, "ordered "+round+"-pen"),
		at(s.agent, "checkout", `{"item":"`+round+`-ink"}`, "ordered "+round+"-ink"),
		at(s.agent, "plural", `{"word":"city"}`, "cities"),
		at(s.agent, "undone", `{"n":5}`, "10"),
		at(s.agent, "signalled", `{"n":5}`, "10"),
		at(s.agent, "moved", `{"n":5}`, "10"),
	}
}

func (s *scenario) expectAnswer(c toolCall, r reply) {
	s.t.Helper()
	if r.status != 0 || r.get("output") != c.output {
		s.t.Errorf("want %s from %s", c.output, r)
	}
}

// settles waits for a call that was in flight, which must then replay like any other.
func (s *scenario) settles(c call) {
	s.t.Helper()
	s.expectAnswer(toolCall{c, "ordered " + c.id}, s.recordCall(0, c))
}

// replay repeats every recorded request, and each call's and one evaluation's ID with another request.
func (s *scenario) replay() {
	s.t.Helper()
	for _, r := range s.records {
		again := r.repeat()
		found := changes("", r.first.value(), again.value())
		if r.history && s.moved {
			found = lostItems(r.first, again)
		}
		if len(found) > 0 || again.status != r.first.status {
			s.t.Errorf("%s gave %d, and now gives %d:\n%.2000s\n%s",
				again.request, r.first.status, again.status, strings.Join(found, "\n"), again.stderr)
		}
	}
	for _, c := range s.calls {
		c.input = `{"n":77,"item":"other"}`
		c.by.refused("idempotency_conflict", c.line())
	}
	if r := s.admin.send(http.MethodPut, "evaluations/named", `{"tool": "double"}`); r.status != http.StatusConflict {
		s.t.Errorf("want a conflict from %s", r)
	}
	s.admin.refused("artifact_revoked", `call revoked {"n":5}`)
	s.admin.as(s.revokedKey).refused("unauthenticated", "list")
	s.shop.expectNoRepeats()
}

// verifyDecisions has both clients recompute each decision, as it was exported before the upgrade and as it is now.
func (s *scenario) verifyDecisions() {
	s.t.Helper()
	for _, u := range []user{s.admin, s.admin.using(s.new)} {
		for _, id := range s.decisions {
			u.run("verify " + id + ".json")
			u.save("again.json", u.run("decision export "+id).body)
			u.run("verify again.json")
		}
	}
}

// work calls every old tool and ships new ones, with both clients. It returns the executors that ran the calls.
func (s *scenario) work(stage string) (executors map[string]bool) {
	s.t.Helper()
	executors = map[string]bool{}
	for round, u := range map[string]user{stage + "-old": s.admin, stage + "-new": s.admin.using(s.new)} {
		for _, c := range s.toolCalls(round) {
			r := c.by.using(u.bin).try(c.line())
			s.expectAnswer(c, r)
			executors[r.get("executor")] = true
		}

		// One tool that needs all that an executor offers: a package, a child, a host and a secret.
		u.run("grant " + round + " --call order")
		u.run("ship everything.py --with greeter --secret SHOP_TOKEN --live-eval --name " + round)
		c := toolCall{call{u, round, `{"item":"` + round + `"}`, round}, `["2.0",true,"ordered ` + round + `"]`}
		s.expectAnswer(c, u.try(c.line()))
		u.exits(1, "ship wrong.py --name "+round+"-wrong")
	}
	s.useOldBridge(stage + "-mcp")
	return executors
}

// useOldBridge does an agent's loop through the release's qilbee mcp.
func (s *scenario) useOldBridge(name string) {
	s.t.Helper()
	bridge := exec.Command(filepath.Join(string(s.old), "qilbee"), "mcp", "--author")
	bridge.Env = []string{"QILBEE_URL=" + s.agent.server.URL, "QILBEE_TOKEN=" + s.agent.server.Token}
	agent := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil)
	session, err := agent.Connect(s.t.Context(), &mcp.CommandTransport{Command: bridge}, nil)
	check(s.t, err)
	defer session.Close()
	_, err = session.ListTools(s.t.Context(), nil)
	check(s.t, err)

	type object = map[string]any
	cases := []object{{"input": object{}, "expected": 42}}
	for _, step := range []struct {
		tool      string
		arguments object
		says      string
	}{
		{"search_tools", object{"query": "plural"}, `"plural"`},
		{"describe_tool", object{"name": "plural"}, `"word"`},
		{"get_receipt", object{"invocation_id": "first-plural"}, `"output":"cities"`},
		{"call_tool", object{"name": "order", "input": object{"item": "first-pen"}, "invocation_id": "first-order"}, "ordered"},
		{"propose_tool", object{"name": name, "source": "def run(): return 42", "cases": cases}, `"release":1`},
		{"call_tool", object{"name": name, "input": object{}}, `"output":42`},
	} {
		result, err := session.CallTool(s.t.Context(), &mcp.CallToolParams{Name: step.tool, Arguments: step.arguments})
		check(s.t, err)
		if text := result.Content[0].(*mcp.TextContent).Text; result.IsError || !strings.Contains(text, step.says) {
			s.t.Errorf("want %s from the old bridge's %s, which gave %s", step.says, step.tool, text)
		}
	}
}

// continueHistories changes the old tools' releases. Their recorded histories no longer replay after it.
func (s *scenario) continueHistories() {
	s.t.Helper()
	admin := s.admin.using(s.new)
	admin.run("publish later --decision " + s.accepted)
	admin.run("rollback revoked")
	admin.run("rollback undone --to 2")
	// The calls that the release made are replayed.
	admin.exits(1, "ship square.py --name double")
	admin.run("ship square.py --name double --accept-changes")
	// The paired policy still holds, and its holdout still tells a gain from none.
	admin.exits(1, "ship plural_same.py --name plural")
	admin.run("ship plural_x.py --name plural")
	for i, c := range []struct{ tool, input, output string }{
		{"later", `{"n":5}`, "10"},
		{"revoked", `{"n":5}`, "10"},
		{"undone", `{"n":5}`, "25"},
		{"double", `{"n":5}`, "25"},
		{"quadruple", `{"n":5}`, "20"}, // which pinned the first release of double
		{"plural", `{"word":"box"}`, "boxes"},
	} {
		c := toolCall{call{admin, c.tool, c.input, fmt.Sprint("continued-", i)}, c.output}
		// What an earlier decision releases is moved in the background.
		s.awaitTool(admin, c.tool, admin.run("show double").get("artifact.runtime.harness"))
		s.expectAnswer(c, admin.try(c.line()))
	}
}
