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
const Policy = PolicyWithoutDestroy + `
path "secret/destroy/qilbee/*" { capabilities = ["update"] }`

// PolicyWithoutDestroy is enough to run, but leaves a removed secret's older versions in Vault.
const PolicyWithoutDestroy = `path "secret/data/qilbee/*" { capabilities = ["create", "read", "update"] }`

// Server is a Vault with a KV version 2 engine at secret, AppRole, and Policy under the name qilbee.
type Server struct {
	Address string
	// Root has the root token.
	Root *api.Client

	tb        testing.TB
	unsealKey string
}

// Start runs the vault on PATH in development mode, with any further flags, until
// the test ends. With none it skips the test, except under CI, where it fails it.
func Start(tb testing.TB, flags ...string) *Server {
	tb.Helper()
	s := &Server{tb: tb}
	address, token := s.freeAddress(), rand.Text()
	flags = append(
		[]string{"-dev", "-dev-no-store-token", "-dev-listen-address=" + address, "-dev-root-token-id=" + token},
		flags...)
	s.unsealKey = s.run("Unseal Key: ", flags...)
	s.connect(address)
	s.Root.SetToken(token)
	s.prepare()
	return s
}

// run starts a server, waits for the line that begins with ready, and returns the rest of that line.
func (s *Server) run(ready string, flags ...string) string {
	program, err := exec.LookPath("vault")
	if err != nil && os.Getenv("CI") == "" {
		s.tb.Skip("vault is not on PATH; make test puts it there")
	}
	s.check(err)
	cmd := exec.CommandContext(s.tb.Context(), program, append([]string{"server"}, flags...)...)
	cmd.Env, cmd.SysProcAttr = []string{"HOME=" + s.tb.TempDir()}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := cmd.StdoutPipe()
	s.check(err)
	cmd.Stderr = cmd.Stdout
	s.check(cmd.Start())
	s.tb.Cleanup(func() { _ = cmd.Wait() })

	var seen strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); seen.WriteString(lines.Text() + "\n") {
		if rest, found := strings.CutPrefix(lines.Text(), ready); found {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return rest
		}
	}
	s.tb.Fatalf("Vault did not start:\n%s", seen.String())
	return ""
}

func (s *Server) freeAddress() string {
	free, err := new(net.ListenConfig).Listen(s.tb.Context(), "tcp", "127.0.0.1:0")
	s.check(err)
	s.check(free.Close())
	return free.Addr().String()
}

func (s *Server) connect(address string) {
	s.Address = "http://" + address
	var err error
	s.Root, err = api.NewClient(&api.Config{Address: s.Address})
	s.check(err)
}

func (s *Server) prepare() {
	s.check(s.Root.Sys().PutPolicy("qilbee", Policy))
	s.check(s.Root.Sys().EnableAuthWithOptions("approle", &api.EnableAuthOptions{Type: "approle"}))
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
	_, err := s.Root.Logical().Write(
		role, map[string]any{"role_id": id, "token_policies": "qilbee", "token_ttl": maxTTL, "token_max_ttl": maxTTL},
	)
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
	path := filepath.Join(s.tb.TempDir(), "file")
	s.check(os.WriteFile(path, []byte(content+"\n"), 0o600))
	return path
}

func (s *Server) check(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}
