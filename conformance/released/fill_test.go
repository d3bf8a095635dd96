package released_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/qilbee-tools/platform/executor/packages/packagestest"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
)

// A scenario is one platform's life across an upgrade.
type scenario struct {
	builds
	t     *testing.T
	shop  *shop
	index *packagestest.Index

	// admin, agent and tenant have the old client. The last is the administrator of another tenant.
	admin, agent, tenant user
	revokedKey           string
	// accepted is a decision about the tool "later" that was not published.
	accepted  string
	decisions []string
	calls     []call
	records   []record
	// oldHarness is the release's, and moved is whether the tools have left it.
	oldHarness string
	moved      bool
}

// A call is one whose ID must replay.
type call struct {
	by              user
	tool, input, id string
}

func (c call) line() string {
	return fmt.Sprintf("call %s %s --id %s --wait 2m", c.tool, c.input, c.id)
}

// A record is a request that must always get the same reply.
type record struct {
	repeat func() reply
	first  reply
	// history marks a list, to which a move may add.
	history bool
}

func newScenario(t *testing.T, b builds) *scenario {
	index := packagestest.NewIndex(t, packagestest.Package{Name: "greeter", Version: "1.0"})
	return &scenario{builds: b, t: t, shop: newShop(t), index: index}
}

func (s *scenario) packageFlags() []string {
	return []string{"--uv", packagestest.UV(s.t), "--index", s.index.URL}
}

// record runs a command now, and again with both clients at each replay.
func (s *scenario) record(u user, status int, line string) reply {
	s.t.Helper()
	first := u.exits(status, line)
	for _, u := range []user{u, u.using(s.new)} {
		s.records = append(s.records, record{repeat: func() reply { return u.try(line) }, first: first})
	}
	return first
}

func (s *scenario) recordHTTP(method, path, body string) {
	s.t.Helper()
	repeat := func() reply { return s.admin.send(method, path, body) }
	first := repeat()
	if first.status != http.StatusOK {
		s.t.Fatalf("want 200 from %s", first)
	}
	s.records = append(s.records, record{repeat: repeat, first: first})
}

// asHistory marks the records that are made during a function.
func (s *scenario) asHistory(record func()) {
	from := len(s.records)
	record()
	for i := from; i < len(s.records); i++ {
		s.records[i].history = true
	}
}

func (s *scenario) recordCall(status int, c call) reply {
	s.t.Helper()
	s.calls = append(s.calls, c)
	return s.record(c.by, status, c.line())
}

// fill uses the release as its users would.
func (s *scenario) fill(server client.Config) {
	s.admin = newUser(s.t, s.old, server, s.shop)
	// No time limit is met, however busy the machine.
	s.admin.run("profile create patient --time 10m --default")
	s.issueKeys()
	s.shipTools()
	s.changeReleases()
	s.makeCalls()
	s.recordHistory()
	s.oldHarness = s.admin.run("show double").get("artifact.runtime.harness")
	s.index.Add(packagestest.Package{Name: "greeter", Version: "2.0"})
}

func (s *scenario) issueKeys() {
	admin := s.admin
	s.agent = admin.as(admin.run("key create --subject agent --can invoke,read,develop,evaluate,publish").get("token"))
	s.tenant = admin.as(admin.run("tenant create acme").get("token"))
	key := admin.run("key create --subject leaver --can read")
	s.revokedKey = key.get("token")
	admin.run("key revoke " + key.get("id"))
}

func (s *scenario) shipTools() {
	admin := s.admin
	s.agent.run("ship double.py")
	s.tenant.run("ship triple.py --name double")
	admin.run("ship quadruple.py")
	admin.run("ship version.py --with greeter")

	admin.run("profile create tokyo --time 10m --time-zone Asia/Tokyo")
	admin.run("ship zone.py --profile tokyo")

	admin.typing(shopToken).run("secret set SHOP_TOKEN")
	admin.run("ship order.py --secret SHOP_TOKEN --live-eval --allow-host " + s.shop.host)
	admin.run("grant checkout --call order")
	admin.run("ship checkout.py --live-eval")

	admin.run("ship plural.py")
	admin.run("policy set plural --rule paired.v1 --holdout holdout.jsonl")
	s.agent.exits(1, "ship plural_table.py --name plural")
	s.agent.run("ship plural_y.py --name plural")

	admin.run("push double.py --name later")
	s.accepted = admin.run("eval later --cases double.jsonl").get("id")
}

// changeReleases leaves a tool in each state that a release can come to. Those that answer run double.py.
func (s *scenario) changeReleases() {
	admin := s.admin
	for _, tool := range []string{"undone", "signalled", "revoked"} {
		admin.run("ship double.py --name " + tool)
		admin.run("ship square.py --name " + tool)
		s.recordCall(0, call{admin, tool, `{"n":5}`, "before-" + tool})
	}
	s.record(admin, 0, "rollback undone --id undo")
	admin.run("policy set signalled --rule suite.v1 --safety-signals")
	s.record(admin, 0, "signal signalled --reason squares --id alarm")
	admin.run("revoke revoked --reason squares --artifact " + admin.run("show revoked").get("artifact.digest"))

	admin.run("profile create retiring --time 9m")
	admin.run("ship double.py --name moved --profile retiring")
	admin.run("profile move retiring patient")
}

func (s *scenario) makeCalls() {
	admin := s.admin
	for _, c := range s.toolCalls("first") {
		s.expectAnswer(c, s.recordCall(0, c.call))
	}
	s.recordCall(0, call{admin, "double", `{"n":9007199254740993}`, "large-number"})
	s.recordCall(1, call{admin, "double", `{"n":-1}`, "raised"})
	s.record(admin, 0, `call double {"n":1} --id expecting --expect-release 1`)

	cancelled := s.ordering("order", "cancelled")
	s.begin(cancelled)
	admin.try("cancel cancelled")
	s.recordCall(1, cancelled)

	erased := s.ordering("order", "erased")
	admin.run(erased.line())
	s.record(admin, 0, "erase --invocation erased --yes --id erasure")
	s.recordCall(0, erased)

	// No worker takes the development, so it stays as it is.
	s.record(admin, 0, "develop halve Halves --cases halve.jsonl --detach --id development")

	const evaluation = `{"tool": "quadruple", "cases": [{"input": {"n": 5}, "expected": 0}]}`
	admin.send(http.MethodPut, "evaluations/named", evaluation)
	s.awaitDecision("named", "rejected")
	s.recordHTTP(http.MethodPut, "evaluations/named", evaluation)
}

// recordHistory records each tool's releases, decisions and policy, and every receipt, those of cases and children too.
func (s *scenario) recordHistory() {
	admin := s.admin
	s.asHistory(func() { s.record(admin, 0, "profile list") })
	s.record(admin, 0, "secret list")
	for _, tool := range admin.run("list").items() {
		name := tool.get("name")
		get := func(part string) { s.recordHTTP(http.MethodGet, "tools/"+name+"/"+part, "") }
		s.asHistory(func() { get("releases"); get("artifacts") })
		get("cases")
		get("policy")
		for _, evaluation := range admin.send(http.MethodGet, "tools/"+name+"/evaluations", "").items() {
			s.exportDecision(evaluation.get("id"))
		}
	}

	// The list of calls is a moment behind them.
	admin.run(`call double {"n":0} --id last`)
	var listed []reply
	sandboxtest.Eventually(s.t, "the last call is listed", func() bool {
		listed = admin.send(http.MethodGet, "calls?limit=1000", "").items()
		return len(listed) > 0 && listed[0].get("id") == "last"
	})
	for _, c := range listed {
		s.recordHTTP(http.MethodGet, "invocations/"+c.get("id"), "")
	}
	if len(s.decisions) == 0 {
		s.t.Fatal("no decision was listed")
	}
	s.t.Logf("the release made %d calls and %d decisions", len(listed), len(s.decisions))
}

func (s *scenario) exportDecision(id string) {
	s.decisions = append(s.decisions, id)
	s.admin.save(id+".json", s.admin.run("decision export "+id).body)
	s.recordHTTP(http.MethodGet, "evaluations/"+id+"/export", "")
}

// ordering is a call that orders the item named by its ID.
func (s *scenario) ordering(tool, id string) call {
	return call{s.admin, tool, `{"item":"` + id + `"}`, id}
}

// begin starts such a call, and returns once the shop is holding its order.
func (s *scenario) begin(c call) (release func()) {
	s.t.Helper()
	return s.shop.hold(c.id, func() { c.by.exits(3, c.line()+" --wait 0s") })
}

func (s *scenario) awaitDecision(id, verdict string) {
	s.t.Helper()
	var r reply
	sandboxtest.Eventually(s.t, id+" is decided", func() bool {
		r = s.admin.send(http.MethodGet, "evaluations/"+id+"?wait_ms=5000", "")
		return r.at("decision") != nil
	})
	if r.get("decision.verdict") != verdict {
		s.t.Fatalf("want %s from %s", verdict, r)
	}
}
