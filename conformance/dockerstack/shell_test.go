//go:build docker

package dockerstack

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	repository = "../.."
	example    = repository + "/docs/examples/slugify"
)

// prefix starts the name of everything made in the engine, so that a run
// touches nobody's own containers, and an interrupted one can be swept up.
var prefix = cmp.Or(os.Getenv("QILBEE_TEST_PREFIX"), "qilbee-test-"+strings.ToLower(rand.Text()[:8]))

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs commands as a user with an empty home would.
type shell struct {
	dir, home string
	env       []string
}

// newShell starts in the repository's root, with no server or Compose setting of whoever runs the tests.
func newShell(t *testing.T, env ...string) shell {
	home := t.TempDir()
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "QILBEE_") || strings.HasPrefix(variable, "COMPOSE_")
	})
	dockerConfig := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(os.Getenv("HOME"), ".docker"))
	own := []string{"HOME=" + home, "DOCKER_CONFIG=" + dockerConfig}
	return shell{dir: repository, home: home, env: slices.Concat(inherited, own, env)}
}

// run returns a script's standard output, and ends the test if any of its commands fails.
func (s shell) run(t *testing.T, script string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	command.Dir, command.Env, command.Stderr = s.dir, s.env, &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// expect runs a script, whose last line of output must be want.
func (s shell) expect(t *testing.T, want, script string, args ...string) {
	t.Helper()
	output := s.run(t, script, args...)
	if output[strings.LastIndex(output, "\n")+1:] != want {
		t.Errorf("%s printed\n%s\nand should end with %s", script, output, want)
	}
}

// documented returns the block of commands in the manual that mentions some text.
func documented(t *testing.T, text string) string {
	t.Helper()
	manual, err := os.ReadFile(repository + "/docs/guides/run-in-containers.md")
	check(t, err)
	for _, rest := range strings.Split(string(manual), "```sh\n")[1:] {
		if block, _, _ := strings.Cut(rest, "```"); strings.Contains(block, text) {
			return block
		}
	}
	t.Fatalf("the manual has no commands that mention %q", text)
	return ""
}

// lastPort is below those that outgoing connections take, so a killed container gets its own back.
var lastPort = 20000 + os.Getpid()%10000

// freePort is chosen here because a port that Docker chooses changes with each start.
func freePort(t *testing.T) string {
	for lastPort++; lastPort < 32768; lastPort++ {
		port := strconv.Itoa(lastPort)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			check(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}
