package console

import (
	"slices"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestNewReachIsWhatTheBaselineLacked(t *testing.T) {
	before := contracts.Artifact{Digest: "before", Manifest: contracts.Manifest{
		Runtime:    contracts.Runtime{Name: "cpython-3.11", Harness: "python.v1", Isolation: "gvisor"},
		Packages:   contracts.Packages{Wanted: []string{"six"}, Lock: "six==1.16 --hash=a\n"},
		Components: []contracts.Component{{Tool: "words", Release: 1}},
	}}
	for summary, c := range map[string]struct {
		change func(*contracts.Artifact)
		want   []reach
	}{
		"": {func(a *contracts.Artifact) { a.Packages, a.Components = contracts.Packages{}, nil }, nil},
		"1 package": {
			func(a *contracts.Artifact) {
				a.Packages.Wanted = []string{"httpx", "six"}
				a.Packages.Lock += "httpx==0.28 --hash=b\nidna==3.10 --hash=c\n"
			},
			[]reach{{"Package", "httpx", ""}, {"Installs", "httpx==0.28, idna==3.10", ""}},
		},
		"Other package versions": {
			func(a *contracts.Artifact) { a.Packages.Lock = "six==1.17 --hash=b\n" },
			[]reach{{"Installs", "six==1.17", ""}},
		},
		"1 tool": {
			func(a *contracts.Artifact) {
				a.Components = []contracts.Component{{Tool: "words", Release: 2, Privileged: true}}
			},
			[]reach{{"Child", "words", "release 2, which has hosts or secrets"}},
		},
		"Weaker isolation": {func(a *contracts.Artifact) { a.Runtime.Isolation = "" }, nil},
		"Another language": {func(a *contracts.Artifact) { a.Runtime.Harness = "node.v1" }, nil},
	} {
		after := before
		c.change(&after)
		p := proposal{Reach: newReach(contracts.Permissions{}, before, after, nil), Alerts: alertsOf(before, after)}
		if !slices.Equal(p.Reach, c.want) || p.ReachSummary() != summary {
			t.Errorf("%q is summed up as %q, with %v", summary, p.ReachSummary(), p.Reach)
		}
	}
	weaker := before
	weaker.Runtime.Isolation = ""
	if alerts := slices.Concat(alertsOf(weaker, before), alertsOf(contracts.Artifact{}, weaker)); len(alerts) > 0 {
		t.Errorf("a stronger isolation, or a first revision, gave %v", alerts)
	}
}
