package npm

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/qilbee-tools/platform/executor/internal/packagestore"
)

// The parts of a scratch folder.
const (
	projectDir = "project"
	lockFile   = "package-lock.json"
	guardFile  = "guard.cjs"
)

//go:embed guard.cjs
var guard []byte

// fixedSettings override the operator's, which may say where packages come from but not how they are installed.
var fixedSettings = []string{
	"--ignore-scripts", "--no-bin-links", "--git=false", "--no-audit", "--no-fund", "--no-update-notifier",
	"--no-global", "--location=project", "--no-workspaces", "--no-dry-run", "--no-force", "--no-engine-strict",
	"--save", "--package-lock", "--lockfile-version=3", "--install-strategy=hoisted", "--no-prefer-dedupe",
	"--no-legacy-peer-deps", "--no-strict-peer-deps", "--include=optional", "--include=peer", "--no-install-links",
	"--fetch-retry-mintimeout=250", "--fetch-retry-maxtimeout=2000",
	"--json", "--loglevel=error", "--logs-max=0", "--no-progress", "--no-color",
}

// project is what npm works on. Requirements reach it in a file, so none is ever an argument.
type project struct {
	ranges map[string]string
	lock   []byte
}

func (p project) write(dir string) error {
	manifest, err := json.Marshal(map[string]any{"name": "tool", "dependencies": p.ranges})
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if p.lock != nil {
		if err := os.WriteFile(filepath.Join(dir, lockFile), p.lock, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "package.json"), manifest, 0o600)
}

// run runs a command of npm's on a project, in a scratch folder that also holds its cache.
func (s *Store) run(ctx context.Context, scratch string, p project, arguments ...string) error {
	program, err := findNPM(s.node)
	if err != nil {
		return err
	}
	dir, guardPath := filepath.Join(scratch, projectDir), filepath.Join(scratch, guardFile)
	if err := p.write(dir); err != nil {
		return err
	}
	if err := os.WriteFile(guardPath, guard, 0o600); err != nil {
		return err
	}
	// An npmrc may name any variable.
	own := []string{"TMPDIR=" + scratch, "NODE_DISABLE_COMPILE_CACHE=1"}
	stdout, stderr, err := packagestore.Command{
		Dir: dir, Environment: slices.Concat(os.Environ(), s.environment, own),
		Arguments: slices.Concat(
			[]string{"--require", guardPath, program}, arguments, fixedSettings,
			[]string{"--cache=" + filepath.Join(scratch, "cache")},
		),
	}.Run(ctx, s.node)
	if err == nil {
		return nil
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !exit.Exited() {
		return fmt.Errorf("run npm: %w", err)
	}
	return readFailure(stdout, stderr).explain(p.lock != nil)
}

// findNPM returns npm's script, and prefers the one that came with Node.js.
func findNPM(node string) (string, error) {
	onPath, _ := exec.LookPath("npm")
	for _, path := range []string{filepath.Join(filepath.Dir(node), "npm"), onPath} {
		if script, err := filepath.EvalSymlinks(path); err == nil && filepath.Base(script) == "npm-cli.js" {
			return filepath.Abs(script)
		}
	}
	return "", errors.New("it has no npm: have its operator install npm beside Node.js, or on the PATH")
}
