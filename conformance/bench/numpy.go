package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

var numpyTool = tool{name: "triple", factor: 3, push: contracts.PushRequest{
	Profile: "preloaded", Packages: []string{"numpy"}, Grant: true, Source: `import numpy


def triple(n: int) -> dict[str, int]:
    return {"n": int(numpy.full(3, n).sum())}
`,
}}

// numpy compares a warm call with a cold start that imports the same wheel.
func (b *bench) numpy(ctx context.Context) error {
	packages, err := b.tempDir()
	if err != nil {
		return err
	}
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	lock, err := shipPreloaded(ctx, s.client)
	if err != nil {
		return err
	}
	install := exec.CommandContext(ctx, "uv", "pip", "install", "--quiet", "--compile-bytecode",
		"--only-binary", ":all:", "--python", interpreter(ctx), "--target", packages, "--requirements", "-")
	install.Stdin, install.Env = strings.NewReader(lock), append(install.Environ(), "UV_SYSTEM_CERTS=1")
	if output, err := install.CombinedOutput(); err != nil {
		return fmt.Errorf("install numpy for the baseline: %w: %s", err, output)
	}
	version, _, _ := strings.Cut(lock[max(0, strings.Index(lock, "numpy==")):], " ")
	warm, cold := s.party("Qilbee", numpyTool.calls(s.client)), coldStart(ctx, numpyTool, packages)
	return b.compare(ctx, b.turn, comparison{version + ", p50 at one caller", p50, warm, cold, atMost(0.1)})
}

// shipPreloaded releases the tool under a profile that preloads its packages, and returns their lock.
func shipPreloaded(ctx context.Context, c *client.Client) (lock string, err error) {
	profiles, err := client.Collect(c.Profiles(ctx))
	if err != nil {
		return "", err
	}
	spec := profiles[0].Spec // dev starts with one
	spec.Preload = numpyTool.push.Packages
	if _, err := c.CreateProfile(ctx, numpyTool.push.Profile, contracts.ProfileRequest{Spec: spec}); err != nil {
		return "", err
	}
	if err := numpyTool.ship(ctx, c); err != nil {
		return "", err
	}
	release, err := c.Release(ctx, numpyTool.name, 1)
	if err != nil {
		return "", err
	}
	artifact, err := c.Artifact(ctx, numpyTool.name, string(release.Artifact))
	return artifact.Packages.Lock, err
}
