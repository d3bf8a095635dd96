package pushoptions

import (
	"errors"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	_ "github.com/qilbee-tools/platform/internal/seeded"
)

func TestASourceDeclaresOnlyWhatTheRequestNamed(t *testing.T) {
	for block, allowed := range map[string]bool{
		`dependencies = ["six>=1", "Six"]`:  true,
		`tool.qilbee.secrets = ["NAMED"]`:   true,
		`dependencies = ["sixty"]`:          false,
		`dependencies = ["six[more]"]`:      false,
		`tool.qilbee.secrets = ["OTHER"]`:   false,
		`tool.qilbee.hosts = ["a.example"]`: false,
		`tool.qilbee.hosts = ["b.example"]`: true,
		`tool.qilbee.profile = "roomy"`:     false,
	} {
		for _, newline := range []string{"\n", "\r"} {
			source := strings.Join([]string{"# /// script", "# " + block, "# ///", "def f(): pass"}, newline)
			err := CheckDeclared(contracts.PushRequest{
				Source: source, Packages: []string{"six>=1"}, Secrets: []string{"NAMED"}, Hosts: []string{"b.example"},
			})
			if (err == nil) != allowed || errors.Is(err, contracts.InvalidSource) == allowed {
				t.Errorf("%q gave %v", source, err)
			}
		}
	}
}
