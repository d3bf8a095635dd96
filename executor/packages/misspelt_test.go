package packages_test

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages"
)

func TestASettingInAMisspeltTableIsRefused(t *testing.T) {
	for _, table := range []string{"tool.qilbe", "tools.qilbee", "tool.quilbee", "tool.Qlibee", "tool", "qilbe"} {
		for _, setting := range []string{"profile = 'roomy'", "hosts = []", "secrets = ['TOKEN']", "calls = ['child']"} {
			got, err := packages.ParseSettings(scriptWith("[" + table + "]\n" + setting))
			if err != nil {
				t.Fatalf("a stored source with [%s] cannot be read: %v", table, err)
			}
			key, _, _ := strings.Cut(setting, " ")
			want := "line 3: " + key + ` belongs under [tool.qilbee], not "[` + table + `]"`
			if !errors.Is(got.Misplaced, contracts.InvalidSource) || !strings.Contains(got.Misplaced.Error(), want) {
				t.Errorf("got %v, want %s", got.Misplaced, want)
			}
		}
	}
}

func TestOtherToolsTablesAreAccepted(t *testing.T) {
	for _, block := range []string{
		"[tool.uv]\nexclude-newer = '2025-01-01'",
		"[tool.isort]\nprofile = 'black'\n[tool.qilbee]\nprofile = 'roomy'",
		"[tool.pylint.main]\nhosts = ['a']",
		"[tool.secrets]\nscan = true",
	} {
		if got, err := packages.ParseSettings(scriptWith(block)); cmp.Or(err, got.Misplaced) != nil {
			t.Errorf("%q gave %v", block, cmp.Or(err, got.Misplaced))
		}
	}
}
