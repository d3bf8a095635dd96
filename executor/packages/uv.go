package packages

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/internal/packagestore"
)

// Advice says how an executor gets uv.
const Advice = "install it with `pipx install uv`, or name it with --uv, and restart qilbeed"

const uvCacheDir = "cache"

type command = packagestore.Command

func (s *Store) checkUV() error {
	if s.config.UV == "" {
		return contracts.Unavailable.Errorf("the executor has no uv, which packages need: %s", Advice)
	}
	return nil
}

func (s *Store) query(ctx context.Context, timeout time.Duration, job packagestore.Job) error {
	if err := s.checkUV(); err != nil {
		return err
	}
	return s.environments.Query(ctx, timeout, job)
}

// uv runs a subcommand of `uv pip`, which sees no settings but these. explain turns its stderr into a refusal.
func (s *Store) uv(ctx context.Context, c command, explain func(stderr string) error) (string, error) {
	own := []string{"HOME=" + c.Dir, "TMPDIR=" + c.Dir, "UV_NO_WRAP=1", "UV_SYSTEM_CERTS=1"}
	c.Environment = slices.Concat(s.config.Proxy, own, c.Environment)
	// The index is not an argument, since every user can read those.
	if s.config.Index != "" {
		c.Environment = append(c.Environment, "UV_DEFAULT_INDEX="+s.config.Index)
	}
	if s.config.CAFile != "" {
		c.Environment = append(c.Environment, "SSL_CERT_FILE="+s.config.CAFile)
	}
	c.Arguments = slices.Concat([]string{"pip"}, c.Arguments, []string{
		"--only-binary", ":all:", "--no-config", "--no-sources", "--keyring-provider", "disabled",
		"--python", s.interpreter, "--no-python-downloads",
		"--cache-dir", filepath.Join(c.Dir, uvCacheDir), "--color", "never", "--no-progress",
	})
	output, stderr, err := c.Run(ctx, s.config.UV)
	if err == nil {
		return output, nil
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !exit.Exited() {
		return "", fmt.Errorf("run uv: %w", err)
	}
	if err = explain(stderr); !errors.Is(err, contracts.InvalidSource) {
		slog.Warn("uv failed", "output", packagestore.Redact(stderr))
	}
	return "", err
}
