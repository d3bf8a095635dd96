//go:build docker

package dockerstack

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestDevContainer(t *testing.T) {
	// The container cannot run as root, so root stands in for some ordinary user.
	user, group := cmp.Or(os.Getuid(), 4321), cmp.Or(os.Getgid(), 4321)
	sh := composeShell(t, "dev.yaml", "QILBEE_DEV_PORT="+freePort(t), fmt.Sprintf("QILBEE_USER=%d:%d", user, group))
	folder := filepath.Join(sh.home, ".qilbee", "dev")
	check(t, os.MkdirAll(folder, 0o700))
	check(t, os.Chown(folder, user, group))

	up := documented(t, "dev.yaml up")
	// A first try that forgets the user fails, and must not spoil the second.
	sh.expect(t, "failed", `env -u QILBEE_USER sh -c "$1" || echo failed`, up)
	sh.run(t, up)
	info, err := os.Stat(filepath.Join(folder, "client.json"))
	check(t, err)
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != user || info.Mode() != fs.FileMode(0o600) {
		t.Errorf("client.json belongs to %d, with mode %v", owner, info.Mode())
	}
	sh.run(t, "cd docs/examples/slugify; qilbee ship slugify.py --cases cases.jsonl")
	sh.expect(t, `"first-start"`, `qilbee call slugify '{"text": "First start"}'`)

	sh.run(t, "docker compose --file refserver/deploy/dev.yaml down\n"+up)
	sh.expect(t, `"second-start"`, `qilbee call slugify '{"text": "Second start"}'`)
}
