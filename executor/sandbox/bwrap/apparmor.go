package bwrap

import (
	"os"
	"regexp"
	"strings"
)

var (
	// childDenied is what confine.py says when it lacks capabilities under the system's profile for bubblewrap.
	childDenied = regexp.MustCompile(`under the AppArmor profile \S*bwrap`)
	// bwrapDenied is what bubblewrap says when it lacks them itself, whatever the reason.
	bwrapDenied = regexp.MustCompile(`bwrap: (setting up uid map|loopback|No permissions to creat)`)
)

// DeniedByAppArmor reports whether a sandbox failed to start because AppArmor restricts user namespaces.
func DeniedByAppArmor(err error) bool {
	// Only Ubuntu's kernels have this setting.
	restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
	return deniedByAppArmor(err.Error(), strings.TrimSpace(string(restricted)) == "1")
}

func deniedByAppArmor(message string, restricted bool) bool {
	return childDenied.MatchString(message) || (restricted && bwrapDenied.MatchString(message))
}
