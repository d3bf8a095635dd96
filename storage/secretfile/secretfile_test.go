package secretfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/storage/secretfile"
	"github.com/qilbee-tools/platform/storage/storagetest"
)

func TestContract(t *testing.T) {
	storagetest.Secrets(t, secretfile.Dir(filepath.Join(t.TempDir(), "new")))
}

func TestRefusesAFileThatOthersCanRead(t *testing.T) {
	dir := t.TempDir()
	if err := secretfile.Dir(dir).Put(t.Context(), "token", "hunter2"); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(filepath.Join(dir, "token"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got, err := secretfile.Dir(dir).Get(t.Context(), "token"); err == nil || got != "" ||
		!strings.Contains(err.Error(), "chmod 600") {
		t.Errorf("Get = %q, %v; want a refusal that says how to fix it", got, err)
	}
}
