package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
)

// Build builds the programs of this checkout into a new folder, which any user can read.
func Build(ctx context.Context) (Bin, error) { return BuildFrom(ctx, ".") }

// BuildFrom is Build for the copy of the source that holds a folder.
func BuildFrom(ctx context.Context, source string) (Bin, error) {
	const module = "github.com/qilbee-tools/platform/"
	dir, err := os.MkdirTemp("", "qilbee-bin-")
	if err != nil {
		return "", err
	}
	// As make build does, so that they share a cache.
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", dir,
		module+"gateway/cmd/qilbee", module+"refserver/cmd/qilbeed", module+"conformance/cmd/qilbee-conformance")
	build.Dir = source
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return Bin(dir), fmt.Errorf("%w: %s", err, output)
	}
	return Bin(dir), os.Chmod(dir, 0o755)
}
