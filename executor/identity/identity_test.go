package identity_test

import (
	"errors"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/executor/identity"
)

func TestRotation(t *testing.T) {
	dir := identity.Dir(t.TempDir())
	if dir.Accepts("") || dir.Rotate() == nil {
		t.Error("an empty folder has an identity")
	}
	step := func(err error) string {
		t.Helper()
		newest, errRead := dir.Credential()
		if err := errors.Join(err, errRead); err != nil || !dir.Accepts(newest) || dir.Accepts(newest+"x") {
			t.Fatalf("the newest credential is not exactly accepted (%v)", err)
		}
		return newest
	}
	first := step(dir.Init())
	if step(dir.Init()) != first {
		t.Error("a restart changed the credential")
	}
	second := step(dir.Rotate())
	if second == first || !dir.Accepts(first) {
		t.Error("rotation did not add a credential beside the old one")
	}
	if step(dir.DropOld(time.Now().Add(-identity.Overlap))); dir.Accepts(first) {
		t.Error("a dropped credential works after its overlap")
	}
	step(dir.Rotate())
	if step(dir.DropOld(time.Now().Add(time.Hour))); !dir.Accepts(second) || dir.Accepts(first) {
		t.Error("a dropped credential does not work during its overlap, or an older one came back")
	}
}
