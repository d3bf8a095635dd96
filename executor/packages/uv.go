package packages

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// Advice says how an executor gets uv.
const Advice = "install it with `pipx install uv`, or name it with --uv, and restart qilbeed"

const uvCacheDir = "cache"

// uv runs a subcommand of `uv pip`, which sees no settings but these. explain turns its stderr into a refusal.
func (s *Store) uv(ctx context.Context, c command, explain func(stderr string) error) (string, error) {
	own := []string{"HOME=" + c.dir, "TMPDIR=" + c.dir, "UV_NO_WRAP=1", "UV_SYSTEM_CERTS=1"}
	c.environment = slices.Concat(s.config.Proxy, own, c.environment)
	// The index is not an argument, since every user can read those.
	if s.config.Index != "" {
		c.environment = append(c.environment, "UV_DEFAULT_INDEX="+s.config.Index)
	}
	if s.config.CAFile != "" {
		c.environment = append(c.environment, "SSL_CERT_FILE="+s.config.CAFile)
	}
	c.arguments = slices.Concat([]string{"pip"}, c.arguments, []string{
		"--only-binary", ":all:", "--no-config", "--no-sources", "--keyring-provider", "disabled",
		"--python", s.interpreter, "--no-python-downloads",
		"--cache-dir", filepath.Join(c.dir, uvCacheDir), "--color", "never", "--no-progress",
	})
	output, stderr, err := c.run(ctx, s.config.UV)
	if err == nil {
		return output, nil
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !exit.Exited() {
		return "", fmt.Errorf("run uv: %w", err)
	}
	if err = explain(stderr); !errors.Is(err, contracts.InvalidSource) {
		slog.Warn("uv failed", "output", redact(stderr))
	}
	return "", err
}
