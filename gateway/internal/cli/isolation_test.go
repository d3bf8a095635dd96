package cli_test

import (
	"regexp"
	"testing"

	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAnIsolationIsChosenByAProfileOrRequiredOfATenant(t *testing.T) {
	startRig(t, qilbeetest.Options{Node: true, GVisor: true})
	matches := func(line, pattern string) {
		t.Helper()
		if got := exits(t, 0, line); !regexp.MustCompile(pattern).MatchString(got.stdout + got.stderr) {
			t.Errorf("qilbee %s does not match %s:\n%s%s", line, pattern, got.stdout, got.stderr)
		}
	}
	matches("profile create strong --isolation gvisor", `on cpython-\S+ under gvisor\n`)
	matches("profile create script --language node --isolation gvisor", `on node-\S+ under gvisor\n`)
	matches("profile create same --like script", `on node-\S+ under gvisor\n`)
	matches("profile create weak --like script --isolation bubblewrap", `on node-\S+\n`)
	exits(t, 2, "profile create wrong --isolation gvsior").says("no executor offers")
	exits(t, 2, "profile create wrong --language ruby").says("no executor offers")
	exits(t, 2, "profile move strong script").says("different languages")
	matches("profile move default script", "0 left behind")

	// The operator's tool is left behind, which is no concern of acme's.
	write(t, "zone.py", "import time\ndef zone(): return time.strftime('%z')\n")
	write(t, "zone.cases.jsonl", `{"input": {}, "expected": "+0000"}`)
	exits(t, 0, "profile create west --time 2m")
	exits(t, 0, "profile create east --time 2m --time-zone Asia/Tokyo")
	exits(t, 0, "ship zone.py --profile west")
	exits(t, 1, "profile move west east")

	exits(t, 0, "tenant create acme")
	exits(t, 2, "tenant isolate acme gvsior").says("no executor offers")
	exits(t, 2, "tenant isolate operator gvisor").says("operator's own tenant")
	matches("tenant isolate acme gvisor", "^0 tools moved, 0 left behind")
	matches("tenant list", `acme .* active +gvisor\n`)
	exits(t, 0, "tenant isolate acme any")
	matches("tenant list", `acme .* active +any\n`)
}
