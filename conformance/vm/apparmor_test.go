package vm_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const qilbeed = checkout + "/bin/qilbeed"

// restrictBubblewrap loads the AppArmor project's profile for bubblewrap, as Ubuntu does, until the test ends.
func restrictBubblewrap(t *testing.T) {
	const profile = "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict"
	shell(t, `
		echo 'tester ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/tester
		apparmor_parser --replace `+profile)
	t.Cleanup(func() {
		shell(t, `
			apparmor_parser --remove `+profile+`
			[ ! -e /etc/apparmor.d/qilbeed ] || apparmor_parser --remove /etc/apparmor.d/qilbeed
			rm -f /etc/apparmor.d/qilbeed /etc/sudoers.d/tester`)
	})
}

// asUser runs a script as an ordinary user, with an input.
func asUser(t *testing.T, script, input string) (output string, succeeded bool) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "setpriv", "--reuid=tester", "--regid=tester", "--init-groups", "--reset-env",
		"bash", "-e", "-c", script)
	command.Stdin, command.WaitDelay = strings.NewReader(input), time.Second
	said, err := command.CombinedOutput()
	return string(said), err == nil
}

func TestAppArmorAdvice(t *testing.T) {
	restrictBubblewrap(t)
	var output string
	for _, arguments := range []string{"executor --data ~/executor", "doctor"} {
		var succeeded bool
		output, succeeded = asUser(t, qilbeed+" "+arguments, "")
		if succeeded || !strings.Contains(output, "unpriv_bwrap") ||
			!strings.Contains(output, "apparmor-profile | sudo") {
			t.Fatalf("%s should fail with the cause and the advice, and said:\n%s", arguments, output)
		}
	}
	t.Log(output)

	var advice string
	for line := range strings.Lines(output) {
		if strings.Contains(line, "sudo ") {
			advice += line
		}
	}
	if output, succeeded := asUser(t, advice+qilbeed+" doctor", ""); !succeeded {
		t.Fatalf("after its advice, doctor said:\n%s", output)
	}
	label, _ := asUser(t, "bwrap --unshare-all --ro-bind / / --proc /proc cat /proc/self/attr/current", "")
	if !strings.Contains(label, "unpriv_bwrap") {
		t.Errorf("another program's bubblewrap is no longer restricted: %s", label)
	}

	t.Run("the unit runs under the profile", func(t *testing.T) {
		report := startUnit(t).call(t, "return open('/proc/self/attr/current').read().strip()")()
		expectSuccess(t, report)
		if label := string(report.Result.Output); label != `"qilbeed (enforce)"` {
			t.Errorf("the tool's profile is %s", label)
		}
	})
}

func TestTheDemoOffersTheProfile(t *testing.T) {
	restrictBubblewrap(t)
	// script gives it a terminal.
	const demo = "script --quiet --return --command " + checkout + "/.scripts/demo /dev/null"
	output, succeeded := asUser(t, demo, "n\n")
	if succeeded || !strings.HasSuffix(strings.TrimSpace(output), "[y/N]") {
		t.Fatalf("the demo should stop with dev's advice and an offer, and said:\n%s", output)
	}
	shell(t, "test ! -e /etc/apparmor.d/qilbeed")
	if output, succeeded := asUser(t, demo, "y\n"); !succeeded {
		t.Errorf("with the offer accepted, the demo said:\n%s", output)
	}
}
