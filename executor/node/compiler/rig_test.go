package compiler_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/node/compiler"
	"github.com/qilbee-tools/platform/executor/npm"
	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
	"github.com/qilbee-tools/platform/executor/sandbox/rootfs"
	"github.com/qilbee-tools/platform/executor/worker"
)

// rig is a compiler, and real sandboxes for it.
type rig struct {
	*compiler.Compiler
	isolation sandbox.Isolation
	profile   contracts.ProfileSpec
	// compiles counts the sandboxes that were given sources.
	compiles atomic.Int32
}

func newRig(tb testing.TB) *rig {
	tb.Helper()
	node, err := exec.LookPath("node")
	if err != nil && os.Getenv("CI") == "" {
		tb.Skip("Node.js is not installed")
	}
	must(tb, err)
	node, err = filepath.EvalSymlinks(node)
	must(tb, err)
	store, err := npm.Open(npm.Config{Dir: tb.TempDir()}, node)
	must(tb, err)
	isolation, err := bwrap.New(bwrap.Config{})
	must(tb, err)
	tb.Cleanup(isolation.Close)
	// The time limit is generous, so that a loaded machine fails no test.
	profile := contracts.ProfileSpec{Limits: contracts.Limits{WallMS: 300_000}}.WithDefaults()
	base := sandbox.Program{
		Command: []string{node}, Environment: rootfs.Environment(profile.Locale), Files: rootfs.Files(),
		Visible: []string{node},
	}
	if _, err := os.Stat("/usr/share/nodejs"); err == nil { // Debian's build reads parts of itself there
		base.Visible = append(base.Visible, "/usr/share/nodejs")
	}
	return &rig{Compiler: &compiler.Compiler{Base: base, Packages: store}, isolation: isolation, profile: profile}
}

// loading is a language that only loads one program.
type loading struct {
	worker.Language
	use func(sandbox.Loader) error
}

func (l loading) Describe(
	_ context.Context, _ executor.DescribeRequest, load sandbox.Loader,
) (executor.Description, error) {
	return executor.Description{}, l.use(load)
}

func (r *rig) load(program sandbox.Program, limit int) (result contracts.Result, err error) {
	if len(program.Stdin) > 0 {
		r.compiles.Add(1)
	}
	runner := worker.Sandboxed{Isolation: r.isolation, Language: loading{use: func(load sandbox.Loader) (err error) {
		result, err = load(program, limit)
		return err
	}}}
	_, err = runner.Describe(context.Background(), executor.DescribeRequest{Tenant: "acme", Profile: r.profile})
	return result, err
}

func (r *rig) compile(tb testing.TB, request compiler.Request) compiler.Tool {
	tb.Helper()
	tool, err := r.Compile(tb.Context(), request, r.load)
	must(tb, err)
	return tool
}

// sources reads a folder of testdata.
func sources(tb testing.TB, name string) map[string]string {
	tb.Helper()
	folder, files := os.DirFS(filepath.Join("testdata", name)), map[string]string{}
	must(tb, fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		files[path] = string(content)
		return err
	}))
	return files
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
