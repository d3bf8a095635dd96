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

	exits(t, 0, "tenant create acme")
	exits(t, 2, "tenant isolate acme gvsior").says("no executor offers")
	exits(t, 2, "tenant isolate operator gvisor").says("operator's own tenant")
	exits(t, 0, "tenant isolate acme gvisor")
	matches("tenant list", `acme .* active +gvisor\n`)
	exits(t, 0, "tenant isolate acme any")
	matches("tenant list", `acme .* active +any\n`)
}
