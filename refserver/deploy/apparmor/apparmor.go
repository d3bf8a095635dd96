// Package apparmor holds the AppArmor profile that qilbeed needs where user namespaces are restricted.
package apparmor

import (
	_ "embed"
	"fmt"
	"strings"
	"unicode"
)

//go:embed qilbeed
var profile string

// Profile returns a profile for the program at an absolute path, and for qilbeed where it is usually installed.
func Profile(program string) (string, error) {
	// AppArmor would read these as a pattern, or as the end of the path.
	if strings.ContainsAny(program, `"\*?[]{}^`) || strings.ContainsFunc(program, unicode.IsControl) {
		return "", fmt.Errorf("an AppArmor profile cannot name %q: move the program to /usr/local/bin", program)
	}
	const paths = "\n@{qilbeed} = /usr/bin/qilbeed /usr/local/bin/qilbeed"
	if program == "/usr/bin/qilbeed" || program == "/usr/local/bin/qilbeed" {
		return profile, nil
	}
	return strings.Replace(profile, paths, paths+` "`+program+`"`, 1), nil
}
