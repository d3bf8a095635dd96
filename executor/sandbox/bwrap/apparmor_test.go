package bwrap

import "testing"

// Debian's kernel lacks Ubuntu's setting, so conformance/vm cannot reach this case.
func TestBubblewrapsOwnFailureIsAppArmorsOnlyWhereThatRestrictsIt(t *testing.T) {
	for message, want := range map[string]bool{
		"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted": true,
		"bwrap: setting up uid map: Permission denied":                 true,
		"bwrap: execvp /root/python3: Permission denied":               false,
		"bubblewrap is not installed":                                  false,
	} {
		if deniedByAppArmor(message, true) != want || deniedByAppArmor(message, false) {
			t.Errorf("%q: want %v with the restriction, and false without", message, want)
		}
	}
}
