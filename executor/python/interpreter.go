package python

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/contracts/digest"
)

//go:embed probe.py
var probe string

// optional matches what pip, a cache, or one of a distribution's separate
// packages adds. Installing those must not strand every tool.
var optional = regexp.MustCompile(
	`^(site-packages|dist-packages|__pycache__|config-.*|test|ensurepip|venv|distutils|` +
		`lib2to3|idlelib|tkinter|turtledemo|turtle\.py|_(tkinter|gdbm|test\w*)\..*)$`,
)

// interpreter is an installed CPython.
type interpreter struct {
	Name       string `json:"name"`
	Supported  bool   `json:"supported"`
	Executable string `json:"executable"`
	Stdlib     string `json:"stdlib"`
	// Modules are the standard library's, in order.
	Modules []string `json:"modules"`
	// Library is libpython, where it lies beside the standard library.
	Library string `json:"library"`
}

// Resolve returns the real path of the interpreter that Config.Interpreter would choose.
func Resolve(ctx context.Context, name string) (string, error) {
	found, err := inspect(ctx, name)
	return found.Executable, err
}

func inspect(ctx context.Context, path string) (interpreter, error) {
	// The system's comes first: it stays the same whichever shell or virtual
	// environment starts the executor, and so does the runtime's digest.
	system, _ := exec.LookPath("/usr/bin/python3")
	path = cmp.Or(path, system, "python3")
	var found interpreter
	output, err := exec.CommandContext(ctx, path, "-I", "-S", "-c", probe).Output()
	if err == nil {
		err = json.Unmarshal(output, &found)
	}
	if err != nil {
		return found, fmt.Errorf("run %s: %w; install Python 3.10 or later, or name one with --python", path, err)
	}
	if !found.Supported {
		const need = "Qilbee needs CPython 3.10 or later, which you can name with --python"
		return found, fmt.Errorf("%s is %s; %s", path, found.Name, need)
	}
	return found, nil
}

// digest covers the interpreter and the code of its standard library, wherever they are installed.
func (i interpreter) digest() (digest.Digest, error) {
	var listing []byte
	add := func(name, path string) error {
		content, err := os.ReadFile(path)
		listing = fmt.Appendf(listing, "%x %q\n", sha256.Sum256(content), name)
		return err
	}
	if err := add("interpreter", i.Executable); err != nil {
		return "", err
	}
	if i.Library != "" {
		if err := add("library", i.Library); err != nil {
			return "", err
		}
	}
	err := filepath.WalkDir(i.Stdlib, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case optional.MatchString(entry.Name()):
			if entry.IsDir() {
				return filepath.SkipDir
			}
		case entry.Type().IsRegular() && (filepath.Ext(path) == ".py" || filepath.Ext(path) == ".so"):
			return add(strings.TrimPrefix(path, i.Stdlib), path)
		}
		return nil
	})
	return digest.Bytes(listing), err
}
