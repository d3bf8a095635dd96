package storagetest

import (
	"errors"
	"testing"

	"github.com/qilbee-tools/platform/storage"
)

// Secrets checks the storage.Secrets contract on an empty back end.
func Secrets(t *testing.T, secrets storage.Secrets) {
	if _, err := secrets.Get(t.Context(), "a/b"); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("Get of an absent secret = %v, want ErrNotFound", err)
	}
	for _, secret := range [][2]string{{"a/b", "old"}, {"a", " parent\n"}, {"a/b", "new"}} {
		if err := secrets.Put(t.Context(), secret[0], secret[1]); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"a", "a/b", "absent"} {
		if err := storage.DestroyOlderVersions(t.Context(), secrets, name); err != nil {
			t.Errorf("DestroyOlderVersions(%q) = %v", name, err)
		}
	}
	for name, want := range map[string]string{"a": " parent\n", "a/b": "new"} {
		if got, err := secrets.Get(t.Context(), name); err != nil || got != want {
			t.Errorf("Get(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
	for _, name := range []string{"", "../a", "a/../a", "/a", "a//b", "a.b"} {
		if _, err := secrets.Get(t.Context(), name); err == nil || errors.Is(err, storage.ErrNotFound) {
			t.Errorf("Get(%q) = %v, want the name refused", name, err)
		}
		if err := secrets.Put(t.Context(), name, "x"); err == nil {
			t.Errorf("Put(%q) accepted the name", name)
		}
	}
}
