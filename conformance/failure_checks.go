package conformance

import (
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

func failuresAreGrouped(t *checker) {
	const path = "~/tools/tool/failures"
	release := t.install()
	t.admin.call("killed", scripted.Killed)
	t.admin.succeeds("fine")
	for _, id := range []string{"first", "second", "second"} {
		t.admin.call(id, scripted.Fail)
		t.settles(id, contracts.StateFailed)
	}
	t.settles("killed", contracts.StateFailed)

	var groups []contracts.FailureGroup
	t.eventually("the three failed calls are in two groups", func() bool {
		groups = must[contracts.ReleaseFailures](t.admin.get(path)).Groups
		return len(groups) == 2 && groups[0].Count+groups[1].Count >= 3
	})
	bug, platform := groups[0], groups[1]
	t.require(bug.Kind == contracts.FailureBug && bug.Count == 2 && bug.Artifact == release.Artifact &&
		slices.Contains(bug.Samples, "first") && slices.Contains(bug.Samples, "second"),
		"the first group is %s; want the release's bug, with its two calls", t.encode(bug))
	t.require(platform.Kind == contracts.FailurePlatform && platform.Count == 1,
		"the second group is %s; want the platform's one failure", t.encode(platform))

	t.key("caller", contracts.CanInvoke).get(path + "/" + bug.ID).refused(contracts.Forbidden)
}
