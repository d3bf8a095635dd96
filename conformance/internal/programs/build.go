package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
)

// Build builds the programs of this checkout into a new folder, which any user can read.
func Build(ctx context.Context) (Bin, error) {
	const module = "github.com/qilbee-tools/platform/"
	dir, err := os.MkdirTemp("", "qilbee-bin-")
	if err != nil {
		return "", err
	}
	// As make build does, so that they share a cache.
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", dir,
		module+"gateway/cmd/qilbee", module+"refserver/cmd/qilbeed", module+"conformance/cmd/qilbee-conformance")
	build.Env = append(build.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return Bin(dir), fmt.Errorf("%w: %s", err, output)
	}
	return Bin(dir), os.Chmod(dir, 0o755)
}
