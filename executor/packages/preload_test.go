package packages_test

import (
	"os"
	"testing"

	"github.com/qilbee-tools/platform/executor/packages"
)

func TestTheOperatorChoosesWhatMayBePreloaded(t *testing.T) {
	const lock = "numpy==2\nnumpy-helper==1\nown-lib==1\n"
	for want, config := range map[string]packages.Config{
		"numpy==2\n":             {},
		"numpy==2\nown-lib==1\n": {Preload: []string{" Own_Lib"}},
		"own-lib==1\n":           {Preload: []string{"own.lib"}, NoDefaultPreload: true},
		"":                       {NoDefaultPreload: true},
	} {
		store, err := packages.Open(config, os.Args[0])
		if err != nil {
			t.Fatal(err)
		}
		if listed, others := store.Split(lock, nil); listed != want || len(listed+others) != len(lock) {
			t.Errorf("%+v lists %q and not %q, want %q", config, listed, others, want)
		}
	}
	if _, err := packages.Open(packages.Config{Preload: []string{"numpy>=2"}}, os.Args[0]); err == nil {
		t.Error("a requirement was taken for a name")
	}
}
