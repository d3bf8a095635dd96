package node

import (
	"cmp"
	"context"
	"debug/elf"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/rootfs"
)

//go:embed probe.cjs
var probe string

// binDir is first on a tool's PATH, so that "node" is this interpreter wherever it is installed.
const binDir = sandbox.ModulesDir + "/bin"

// distributionData is where Debian's and Fedora's builds keep parts of Node.js itself.
var distributionData = []string{"/usr/share/nodejs", "/usr/share/icu"}

// interpreter is an installed Node.js.
type interpreter struct {
	Version    string `json:"version"`
	Supported  bool   `json:"supported"`
	Executable string `json:"executable"`
	// Components are the versions of V8, ICU and its other parts.
	Components map[string]string `json:"components"`
	// Libraries are the shared libraries that it loads, and Builtins the modules that it keeps in files.
	Libraries []string `json:"libraries"`
	Builtins  []string `json:"builtins"`
}

func inspect(ctx context.Context, path string) (interpreter, error) {
	// The system's comes first: it stays the same whichever shell starts the executor, and so does the digest.
	system, _ := exec.LookPath("/usr/bin/node")
	path = cmp.Or(path, system, "node")
	cmd := exec.CommandContext(ctx, path, "-e", probe)
	// A version manager's shim needs the environment, but Node's own settings would not reach a sandbox.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "NODE_") })
	var found interpreter
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &found)
	}
	const need = "install Node.js 20.19, or 22.12 or later, or name one with --node"
	switch {
	case ctx.Err() != nil:
		return found, ctx.Err()
	case err != nil:
		return found, fmt.Errorf("%w: run %s: %w; %s", ErrMissing, path, err, need)
	case !found.Supported:
		return found, fmt.Errorf("%w: %s is version %s; %s", ErrMissing, path, found.Version, need)
	}
	return found, nil
}

// digest covers the build of Node.js and the versions of its parts, wherever they are installed.
func (i interpreter) digest() (digest.Digest, error) {
	listing := fmt.Appendln(nil, i.Components)
	for _, path := range slices.Concat([]string{i.Executable}, i.Libraries) {
		if path != i.Executable && !strings.HasPrefix(filepath.Base(path), "libnode.") {
			continue
		}
		id, err := buildID(path)
		if err != nil {
			return "", err
		}
		listing = fmt.Appendln(listing, digest.Bytes(id))
	}
	return digest.Bytes(listing), nil
}

// buildID is the linker's hash of a program, which spares each start the reading of 100 MB.
// A program with none stands for itself.
func buildID(path string) ([]byte, error) {
	program, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	if note := program.Section(".note.gnu.build-id"); note != nil {
		return note.Data()
	}
	return os.ReadFile(path)
}

// program has what any Node.js program needs in a sandbox.
func (i interpreter) program() sandbox.Program {
	visible := []string{i.Executable}
	for _, library := range i.Libraries {
		// The loader goes by links that lie beside a library.
		visible = append(visible, filepath.Dir(library))
	}
	if i.Executable == "/usr/bin/node" || len(i.Builtins) > 0 {
		visible = slices.Concat(visible, distributionData, i.Builtins)
	}
	slices.Sort(visible)
	environment := rootfs.Environment(contracts.ProfileSpec{}.WithDefaults().Locale)
	environment["PATH"] = binDir + ":" + environment["PATH"]
	return sandbox.Program{
		Command:     []string{i.Executable},
		Environment: environment,
		Files:       rootfs.Files(),
		Links:       map[string]string{binDir + "/node": i.Executable},
		Visible: slices.DeleteFunc(slices.Compact(visible), func(path string) bool {
			_, err := os.Stat(path)
			return err != nil
		}),
	}
}
