// Package released_test upgrades from each commit in releases.txt to this checkout. It builds both, and uses only
// their programs and HTTP, so that it holds the checkout to what users of a release rely on.
package released_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
)

var enabled = flag.Bool("released", false, "build the releases from git history, and upgrade from each")

const checkout = "../.."

// builds are the programs of a release and of this checkout.
type builds struct{ old, new programs.Bin }

func TestUpgrade(t *testing.T) {
	if !*enabled {
		t.Skip("make check-upgrade runs this")
	}
	t.Setenv("CI", "true") // so that a missing PostgreSQL or Vault fails the check, and does not skip it
	current := build(t, checkout)
	for commit := range strings.FieldsSeq(string(must(os.ReadFile("releases.txt")))) {
		t.Run(commit[:7], func(t *testing.T) {
			source := extract(t, commit)
			b := builds{old: build(t, source), new: current}
			t.Run("sqlite", func(t *testing.T) { upgradeDev(t, b) })
			t.Run("postgres", func(t *testing.T) { upgradeDeployment(t, b) })
			t.Run("examples", func(t *testing.T) { runExamples(t, source) })
		})
	}
}

// extract returns a folder with the source at a commit.
func extract(t *testing.T, commit string) string {
	if exec.Command("git", "cat-file", "-e", commit).Run() != nil {
		t.Fatalf("this clone lacks the release %s: run git fetch --unshallow", commit)
	}
	source, archive := t.TempDir(), filepath.Join(t.TempDir(), "source.tar")
	command(t, checkout, "git", "archive", "--output", archive, commit)
	command(t, source, "tar", "-xf", archive)
	return source
}

func build(t *testing.T, source string) programs.Bin {
	bin, err := programs.BuildFrom(t.Context(), source)
	t.Cleanup(func() { os.RemoveAll(string(bin)) })
	check(t, err)
	return bin
}

// runExamples tests a release's docs/examples as another module, which imports this checkout.
func runExamples(t *testing.T, source string) {
	t.Parallel()
	host := filepath.Join(t.TempDir(), "host")
	check(t, os.CopyFS(host, os.DirFS(filepath.Join(source, "docs", "examples"))))
	command(t, host, "go", "mod", "init", "example.com/host")
	command(t, host, "go", "work", "init", ".", must(filepath.Abs(checkout)))
	t.Log(command(t, host, "go", "test", "-trimpath", "-count=1", "./..."))
}

func command(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
