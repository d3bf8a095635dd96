package apparmor_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/refserver/deploy/apparmor"
)

func TestAProfileNamesOnlyTheProgram(t *testing.T) {
	profile, err := apparmor.Profile("/home/a b/qilbeed")
	if err != nil || !strings.Contains(profile, `/usr/local/bin/qilbeed "/home/a b/qilbeed"`+"\n") {
		t.Errorf("got %v and\n%s", err, profile)
	}
	for _, path := range []string{"/home/*/qilbeed", `/a" "/b`, "/a\n/b", "/@{HOME}/qilbeed"} {
		if _, err := apparmor.Profile(path); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}
