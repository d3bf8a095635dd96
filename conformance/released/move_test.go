package released_test

import (
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// harnessOf returns the harness with which an executor is registered.
func (s *scenario) harnessOf(executor string) string {
	listed := s.admin.using(s.new).run("executor list").items()
	at := slices.IndexFunc(listed, func(e reply) bool { return e.get("name") == executor })
	return listed[at].get("runtime.harness")
}

// moveProfiles follows docs/runbooks/runtime-moves.md. Every tool must answer at each step.
func (s *scenario) moveProfiles(executor string) {
	admin := s.admin.using(s.new)
	for _, profile := range admin.run("profile list").items() {
		if profile.at("successor") != nil {
			continue
		}
		name := profile.get("name")
		admin.run(fmt.Sprintf("profile create new-%s --like %[1]s --executor %s", name, executor))
		admin.run(fmt.Sprintf("profile move %s new-%[1]s", name))
		for _, c := range s.toolCalls("moving-" + name) {
			s.expectAnswer(c, c.by.try(c.line()))
		}
	}
}

// awaitHarness waits until every tool that the release left callable runs under a harness.
func (s *scenario) awaitHarness(harness string) {
	s.t.Helper()
	for _, c := range s.toolCalls("") {
		s.awaitTool(c.by, c.tool, harness)
	}
	s.moved = harness != s.oldHarness
	s.t.Logf("the tools were shipped under %s, and are now under %s", s.oldHarness, harness)
}

func (s *scenario) awaitTool(by user, tool, harness string) {
	s.t.Helper()
	sandboxtest.Eventually(s.t, tool+" has the harness "+harness, func() bool {
		return by.run("show "+tool).get("artifact.runtime.harness") == harness
	})
}

// lostItems lists the items of a history that are no longer in it as they were.
func lostItems(before, after reply) (lost []string) {
	now := after.items()
	for _, item := range before.items() {
		was, _ := item.value().(map[string]any)
		// A move changes which profile is the default, and which has taken the place of a retired one.
		delete(was, "default")
		delete(was, "successor")
		if !slices.ContainsFunc(now, func(r reply) bool { return len(changes("", was, r.value())) == 0 }) {
			lost = append(lost, fmt.Sprintf("%s is gone", item.body))
		}
	}
	return lost
}
