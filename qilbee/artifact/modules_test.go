package artifact_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

func TestAModuleStaysInsideTheToolsFolder(t *testing.T) {
	for path, allowed := range map[string]bool{
		"helpers.py": true, "lib/__init__.py": true, "données/prix_2.py": true,
		"../x.py": false, "/x.py": false, "a/../x.py": false, "./x.py": false, "a//x.py": false, `a\x.py`: false,
		"C:x.py": false, ".hidden.py": false, "x.pth": false, "x.py\n": false, "\x1b[2J.py": false, "": false,
	} {
		_, err := artifact.Clean(contracts.PushRequest{Modules: contracts.Modules{path: ""}})
		if (err == nil) != allowed {
			t.Errorf("%q: %v", path, err)
		}
	}
	for _, push := range []contracts.PushRequest{
		{File: "a/x.py"}, {File: ".."}, {Modules: contracts.Modules{"a.py": "", "a.py/b.py": ""}},
	} {
		if _, err := artifact.Clean(push); !errors.Is(err, contracts.InvalidRequest) {
			t.Errorf("%+v: %v", push, err)
		}
	}
	if artifact.CheckFileName("x", contracts.PushRequest{Modules: contracts.Modules{"x.py": ""}}) == nil {
		t.Error("a module may take the place of the source")
	}
}

func TestModulesHaveLimits(t *testing.T) {
	for _, test := range []struct{ count, size int }{
		{contracts.MaxModules + 1, 0}, {1, contracts.MaxSourceBytes + 1}, {9, contracts.MaxSourceBytes},
	} {
		modules := contracts.Modules{}
		for i := range test.count {
			modules[fmt.Sprintf("m%d.py", i)] = strings.Repeat("#", test.size)
		}
		if _, err := artifact.Clean(contracts.PushRequest{Modules: modules}); !errors.Is(err, contracts.LimitExceeded) {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

func TestNoEditorChangesAModule(t *testing.T) {
	push, err := artifact.Clean(contracts.PushRequest{Modules: contracts.Modules{"a.py": "\ufeffx = 1\r\n"}})
	if err != nil || push.Modules["a.py"] != "x = 1\n" {
		t.Errorf("got %q, %v", push.Modules, err)
	}
	if push, _ := artifact.Clean(contracts.PushRequest{Modules: contracts.Modules{}}); push.Modules != nil {
		t.Error("an empty set of modules would be part of the digest")
	}
}

func TestChangedFiles(t *testing.T) {
	before := contracts.Manifest{Tool: "t", Source: "1", Modules: contracts.Modules{"gone.py": "g", "same.py": "s"}}
	after := contracts.Manifest{Tool: "t", Source: "2", Modules: contracts.Modules{"added.py": "a", "same.py": "s"}}
	want := []artifact.FileChange{
		{Path: "t.py", Before: "1", After: "2"}, {Path: "added.py", After: "a"}, {Path: "gone.py", Before: "g"},
	}
	if got := artifact.ChangedFiles(before, after); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
