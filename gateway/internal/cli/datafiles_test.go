package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestMatchingDataFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for name := range strings.FieldsSeq(`secret.csv tool/t.py tool/lib.py tool/t.cases.jsonl tool/.env tool/a.csv
		tool/data/b.csv tool/data/.c.csv tool/data/deep/d.csv tool/data/.git/e.csv tool/__pycache__/lib.pyc`) {
		os.MkdirAll(filepath.Dir(name), 0o750)
		os.WriteFile(name, []byte(name), 0o600)
	}
	os.Symlink("../data", "tool/data/loop")
	match := func(pattern string) string {
		files, err := newApp(
			nil,
			nil,
			nil,
		).matchDataFiles(
			"tool/t.py",
			[]string{pattern},
			contracts.Modules{"lib.py": ""},
		)
		if err != nil {
			return err.Error()
		}
		return "= " + strings.Join(files.Paths(), " ") + "."
	}
	expect := func(wanted map[string]string) {
		t.Helper()
		for pattern, want := range wanted {
			if got := match(pattern); !strings.Contains(got, want) {
				t.Errorf("%q gave %q, want %q", pattern, got, want)
			}
		}
	}
	const all = "= a.csv data/b.csv data/deep/d.csv."
	expect(map[string]string{
		"./a.csv": "= a.csv.", "data/*.csv": "= data/b.csv.", "data/": "= data/b.csv data/deep/d.csv.",
		"**/*.csv": all, ".": all, "*": all, "**/**/d.csv": "= data/deep/d.csv.",
		"A.csv": "matches no file", "t*l": "matches no file", "*.py": "only the tool's source", ".env": "is hidden",
		"../secret.csv": "not inside", "data/../a.csv": "not inside", "/etc/hosts": "not inside",
		`data\b.csv`: "backslash", "[": "is not a path", "": "is not a path",
	})

	os.Symlink("a.csv", "tool/inside.txt")
	os.Symlink("../secret.csv", "tool/outside.txt")
	os.Symlink("..", "tool/up")
	os.Truncate("tool/data/b.csv", contracts.MaxDataBytes)
	os.Mkdir("tool/many", 0o750)
	for n := range contracts.MaxFiles + 1 {
		os.WriteFile(fmt.Sprint("tool/many/", n), nil, 0o600)
	}
	expect(map[string]string{
		"inside.txt": "= inside.txt.", "*.txt": "a link leads outside.txt out", "up/*.csv": "a link leads up out",
		"data": "over the limit of 64 MiB", "many": "the limit of 256",
	})
}
