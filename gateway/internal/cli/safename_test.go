package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/gateway/client"
)

func TestSafeName(t *testing.T) {
	for name, want := range map[string]string{
		"März 2027.xlsx": "März 2027.xlsx", "../../etc/passwd": "passwd", `C:\Users\a.txt`: "a.txt", "C:a": "C_a",
		"": "file", "..": "file", "a/": "file", " . ": "file", ".bashrc": "_.bashrc", "-rf": "_-rf", "a.txt. ": "a.txt",
		"NUL": "_NUL", "com1.tar.gz": "_com1.tar.gz", "con .txt": "_con .txt", "console.txt": "console.txt",
		"a\x00\n\x1b\u202e.png": "a____.png", "a:b*?.txt": "a_b__.txt",
		strings.Repeat("é", 200) + ".json": strings.Repeat("é", 97) + ".json",
		"a." + strings.Repeat("x", 300):    "a." + strings.Repeat("x", 198),
	} {
		if got := safeName(name); got != want {
			t.Errorf("%q gave %q, want %q", name, got, want)
		}
	}
}

func TestSavingReplacesNothing(t *testing.T) {
	folder, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside")
	root, _ := os.OpenRoot(folder)
	defer root.Close()
	save := func(below, content string, err error) (string, error) {
		file, _ := client.DescribeFile("a.tar.gz", strings.NewReader(content))
		return saveUnderFreeName(root, below, file, func(to io.Writer) error {
			io.WriteString(to, content)
			return err
		})
	}
	os.Symlink(outside, filepath.Join(folder, "a.tar.gz"))
	os.Symlink(".", filepath.Join(folder, "link"))
	for _, step := range [][2]string{{"one", "a-2.tar.gz"}, {"two", "a-3.tar.gz"}, {"one", "a-2.tar.gz"}} {
		name, err := save(".", step[0], nil)
		if got, _ := root.ReadFile(name); name != step[1] || string(got) != step[0] {
			t.Errorf("%s went to %s, which has %q: %v", step[0], name, got, err)
		}
	}
	if _, err := save(".", "cut", io.ErrUnexpectedEOF); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a failed write gave %v", err)
	}
	if _, err := save("link", "three", nil); err == nil {
		t.Error("a file went through a link")
	}
	if left, _ := os.ReadDir(folder); len(left) != 4 {
		t.Errorf("the folder has %v", left)
	}
	if _, err := os.Stat(outside); err == nil {
		t.Error("a link was followed")
	}
}
