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

// uv runs a subcommand of `uv pip`, which sees no settings but these. explain turns its complaint into a refusal.
func (s *Store) uv(
	ctx context.Context,
	scratch, input string,
	explain func(complaint string) error,
	arguments ...string,
) (string, error) {
	// The index is not an argument, since every user can read those.
	environment := append(
		slices.Clone(s.config.Proxy),
		"HOME="+scratch,
		"TMPDIR="+scratch,
		"UV_NO_WRAP=1",
		"UV_SYSTEM_CERTS=1",
	)
	if s.config.Index != "" {
		environment = append(environment, "UV_DEFAULT_INDEX="+s.config.Index)
	}
	if s.config.CAFile != "" {
		environment = append(environment, "SSL_CERT_FILE="+s.config.CAFile)
	}
	output, complaint, err := run(
		ctx,
		scratch,
		environment,
		input,
		s.config.UV,
		slices.Concat([]string{"pip"}, arguments, []string{
			"--only-binary", ":all:", "--no-config", "--no-sources", "--keyring-provider", "disabled",
			"--python", s.interpreter, "--no-python-downloads",
			"--cache-dir", filepath.Join(scratch, uvCacheDir), "--color", "never", "--no-progress",
		})...)
	if err == nil {
		return output, nil
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || !exit.Exited() {
		return "", fmt.Errorf("run uv: %w", err)
	}
	if err = explain(complaint); !errors.Is(err, contracts.InvalidSource) {
		slog.Warn("uv failed", "output", redact(complaint))
	}
	return "", err
}
