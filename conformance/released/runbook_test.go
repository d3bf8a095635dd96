package released_test

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

// upgradeDev follows docs/runbooks/upgrades.md for qilbeed dev, on SQLite.
func upgradeDev(t *testing.T, b builds) {
	t.Parallel()
	s, data := newScenario(t, b), t.TempDir()
	flags := append(s.packageFlags(), "--listen", fmt.Sprint("127.0.0.1:", cluster.FreePort()))
	start := func(bin programs.Bin) programs.Dev {
		dev, err := bin.Dev(t.Context(), t.Output(), data, flags...)
		check(t, err)
		t.Cleanup(func() { dev.Stop(syscall.SIGTERM) })
		return dev
	}
	dev := start(b.old)
	s.fill(dev.Config)
	cut := s.ordering("order", "cut")
	s.begin(cut)

	s.qilbeed(b.old, "backup", "--data", data, filepath.Join(t.TempDir(), "backup.db"))
	check(t, dev.Stop(syscall.SIGTERM))
	dev = start(b.new)

	// The executor of dev ends with it. The call had its effect, so it is unknown until someone resolves it.
	if r := s.admin.exits(3, cut.line()+" --wait 1s"); r.get("state") != "pending_or_unknown" {
		t.Errorf("want an unknown outcome from %s", r)
	}
	s.admin.run("resolve cut --reason ordered")
	s.recordCall(3, cut)

	s.awaitHarness(s.harnessOf(s.admin.run("executor list").items()[0].get("name")))
	s.replay()
	s.verifyDecisions()
	s.work("upgraded")
	s.continueHistories()
	s.shop.expectNoRepeats()
	check(t, dev.Stop(syscall.SIGTERM))
	s.qilbeed(b.new, "check", "--data", data)
}

// upgradeDeployment follows docs/runbooks/upgrades.md for a server and two executors, on PostgreSQL and Vault.
func upgradeDeployment(t *testing.T, b builds) {
	t.Parallel()
	s, c := newScenario(t, b), cluster.New(t, b.old, "")
	c.ExecutorFlags = nil // the released build lacks them
	server := c.Serve("QILBEED_SHUTDOWN_GRACE=1s", "QILBEED_SHUTDOWN_DELAY=1ms")
	one := c.AddExecutor("one", []*cluster.Server{server}, s.packageFlags()...)
	two := c.AddExecutor("two", []*cluster.Server{server}, s.packageFlags()...)
	s.fill(server.Config)

	// One call ends while no server runs. The others, and an evaluation, end under the new server.
	early, late, parent := s.ordering("order", "early"), s.ordering("order", "late"), s.ordering("checkout", "parent")
	releaseEarly, releaseLate, releaseParent := s.begin(early), s.begin(late), s.begin(parent)
	s.admin.run("push order.py --name reorder --secret SHOP_TOKEN --live-eval --allow-host " + s.shop.host)
	releaseCase := s.shop.hold("case", func() {
		s.admin.send(http.MethodPut, "evaluations/in-flight",
			`{"tool": "reorder", "cases": [{"input": {"item": "case"}, "expected": "ordered case"}]}`)
	})

	dump := filepath.Join(postgrestest.Programs(t), "pg_dump")
	command(t, t.TempDir(), dump, "--format=custom", "--file", "qilbee.dump", "--dbname", c.Database.URL)
	check(t, server.Stop(syscall.SIGTERM))
	releaseEarly()
	s.qilbeed(b.new, "migrate", "--config", c.ConfigFile)
	s.qilbeed(b.new, "check", "--config", c.ConfigFile)
	server.Install(b.new)
	check(t, server.Start(t.Context()))

	releaseLate()
	releaseParent()
	releaseCase()
	for _, inFlight := range []call{early, late, parent} {
		s.settles(inFlight)
	}
	s.awaitDecision("in-flight", "accepted")
	s.exportDecision("in-flight")
	s.replay()

	s.workOn("old-executors", one, two)

	s.upgradeExecutor(one, func() { c.Register(one, server) })
	if harness := s.harnessOf(one.Name); harness == s.harnessOf(two.Name) {
		s.workOn("mixed-executors", one, two)
	} else {
		s.workOn("before-the-move", two)
		s.moveProfiles(one.Name)
		s.awaitHarness(harness)
		s.workOn("after-the-move", one)
	}
	s.upgradeExecutor(two, func() { c.Register(two, server) })
	s.workOn("new-executors", one, two)
	s.replay()
	s.verifyDecisions()
	s.continueHistories()
	s.shop.expectNoRepeats()
	s.qilbeed(b.new, "doctor", "--config", c.ConfigFile)
	s.qilbeed(b.new, "check", "--config", c.ConfigFile)
}

// workOn does a round of work, whose calls must run on each of these executors and on no other.
func (s *scenario) workOn(stage string, executors ...*cluster.Executor) {
	s.t.Helper()
	want := map[string]bool{}
	for _, e := range executors {
		want[e.Name] = true
	}
	if ran := s.work(stage); !maps.Equal(ran, want) {
		s.t.Errorf("in the stage %s, the calls ran on %v, not %v", stage, ran, want)
	}
}

// upgradeExecutor drains an executor, restarts it with the new program, registers it again, and resumes it.
func (s *scenario) upgradeExecutor(e *cluster.Executor, register func()) {
	admin := s.admin.using(s.new)
	await := func(field, value string) {
		sandboxtest.Eventually(s.t, fmt.Sprintf("%s has %s %s", e.Name, field, value), func() bool {
			for _, listed := range admin.run("executor list").items() {
				if listed.get("name") == e.Name {
					return listed.get(field) == value
				}
			}
			return false
		})
	}
	admin.run("executor drain " + e.Name)
	await("held", "0")
	check(s.t, e.Stop(syscall.SIGTERM))
	await("healthy", "false") // so that the next wait cannot be met by the old process
	e.Install(s.new)
	check(s.t, e.Start(s.t.Context()))
	register()
	await("healthy", "true")
	admin.run("executor resume " + e.Name)
}

func (s *scenario) qilbeed(bin programs.Bin, args ...string) {
	s.t.Helper()
	if output, err := bin.Qilbeed(s.t.Context(), args...); err != nil {
		s.t.Fatalf("qilbeed %v: %v\n%s", args, err, output)
	}
}
