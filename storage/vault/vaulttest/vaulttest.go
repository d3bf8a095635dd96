// Package vaulttest gives a test a real Vault server of its own.
package vaulttest

import (
	"bufio"
	"crypto/rand"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/vault/api"

	"github.com/qilbee-tools/platform/storage/vault"
)

// Policy is all that Qilbee needs of Vault, at the default mount and prefix.
const Policy = `path "secret/data/qilbee/*" { capabilities = ["create", "read", "update"] }`

// Server is a Vault in development mode.
type Server struct {
	Address string
	// Root has the root token.
	Root *api.Client

	tb        testing.TB
	unsealKey string
}

// Start runs the vault on PATH until the test ends. With none it skips the
// test, except under CI, where it fails it.
func Start(tb testing.TB) *Server {
	tb.Helper()
	program, err := exec.LookPath("vault")
	if err != nil && os.Getenv("CI") == "" {
		tb.Skip("vault is not on PATH; make test puts it there")
	}
	s := &Server{tb: tb}
	s.check(err)
	free, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	s.check(err)
	s.check(free.Close())
	s.Address = "http://" + free.Addr().String()

	token := rand.Text()
	cmd := exec.CommandContext(tb.Context(), program, "server", "-dev", "-dev-no-store-token",
		"-dev-listen-address="+free.Addr().String(), "-dev-root-token-id="+token)
	cmd.Env, cmd.SysProcAttr = []string{"HOME=" + tb.TempDir()}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := cmd.StdoutPipe()
	s.check(err)
	cmd.Stderr = cmd.Stdout
	s.check(cmd.Start())
	tb.Cleanup(func() { _ = cmd.Wait() })
	s.awaitUnsealKey(output)

	s.Root, err = api.NewClient(&api.Config{Address: s.Address})
	s.check(err)
	s.Root.SetToken(token)
	s.check(s.Root.Sys().PutPolicy("qilbee", Policy))
	s.check(s.Root.Sys().EnableAuthWithOptions("approle", &api.EnableAuthOptions{Type: "approle"}))
	return s
}

// awaitUnsealKey reads the line that the server prints once it is ready.
func (s *Server) awaitUnsealKey(output io.Reader) {
	var seen strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); seen.WriteString(lines.Text() + "\n") {
		if key, found := strings.CutPrefix(lines.Text(), "Unseal Key: "); found {
			s.unsealKey = key
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return
		}
	}
	s.tb.Fatalf("Vault did not start:\n%s", seen.String())
}

// Token returns a login with Policy, whose token must be renewed within ttl.
func (s *Server) Token(ttl string) vault.Login {
	secret, err := s.Root.Auth().Token().Create(&api.TokenCreateRequest{Policies: []string{"qilbee"}, TTL: ttl})
	s.check(err)
	return vault.Login{TokenFile: s.file(secret.Auth.ClientToken)}
}

// AppRole returns a login with Policy, whose tokens cannot outlive maxTTL.
func (s *Server) AppRole(maxTTL string) vault.Login {
	role, id := "auth/approle/role/"+rand.Text(), rand.Text()
	_, err := s.Root.Logical().Write(role, map[string]any{"role_id": id, "token_policies": "qilbee", "token_ttl": maxTTL, "token_max_ttl": maxTTL})
	s.check(err)
	secret, err := s.Root.Logical().Write(role+"/secret-id", nil)
	s.check(err)
	secretID, _ := secret.Data["secret_id"].(string)
	return vault.Login{RoleID: id, SecretIDFile: s.file(secretID)}
}

// Seal seals the server.
func (s *Server) Seal() { s.check(s.Root.Sys().Seal()) }

// Unseal opens it again.
func (s *Server) Unseal() {
	_, err := s.Root.Sys().Unseal(s.unsealKey)
	s.check(err)
}

func (s *Server) file(content string) string {
	path := filepath.Join(s.tb.TempDir(), "credential")
	s.check(os.WriteFile(path, []byte(content+"\n"), 0o600))
	return path
}

func (s *Server) check(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}
