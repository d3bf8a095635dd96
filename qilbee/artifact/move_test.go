package artifact_test

import (
	"errors"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

func TestAMoveKeepsEveryLockedVersion(t *testing.T) {
	const locked = "lib==1.0 --hash=sha256:aa\n"
	from := contracts.Artifact{
		Manifest: contracts.Manifest{
			Runtime:  contracts.Runtime{Name: "cpython-3.11.2"},
			Packages: contracts.Packages{Lock: locked},
		},
	}
	for _, c := range []struct{ runtime, chosen, want string }{
		{"cpython-3.11.9", "lib==2.0 --hash=sha256:bb\n", locked},
		{"cpython-3.13.1", locked + "lib-shim==3 --hash=sha256:cc\n", locked + "lib-shim==3 --hash=sha256:cc\n"},
		{"cpython-3.13.1", "lib==2.0 --hash=sha256:bb\n", ""},
	} {
		profile := contracts.Profile{Spec: contracts.ProfileSpec{Runtime: contracts.Runtime{Name: c.runtime}}}
		moved, err := artifact.Move(from, profile, c.chosen, nil, time.Time{})
		if moved.Packages.Lock != c.want || errors.Is(err, contracts.InvalidSource) != (c.want == "") {
			t.Errorf("on %s, with %q chosen, the lock is %q (%v)", c.runtime, c.chosen, moved.Packages.Lock, err)
		}
	}
}

func TestNewerPackagesMakeAnotherRevision(t *testing.T) {
	const locked = "lib==1.0 --hash=sha256:aa\n"
	on := func(runtime, lock string) contracts.Artifact {
		return contracts.Artifact{
			Manifest: contracts.Manifest{
				Runtime:  contracts.Runtime{Name: runtime},
				Packages: contracts.Packages{Lock: lock},
			},
		}
	}
	for lock, want := range map[string]bool{"lib==1.0 --hash=sha256:bb\nshim==3 --hash=sha256:cc\n": true, "lib==1.1 --hash=sha256:bb\n": false} {
		if got := artifact.SameRevision(on("cpython-3.11.2", locked), on("cpython-3.13.1", lock)); got != want {
			t.Errorf("with the lock %q, it is the same revision: %t", lock, got)
		}
	}
}
