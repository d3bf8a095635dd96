package postgrestest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const passwordsOnly = `local all all scram-sha-256
host all,replication all all scram-sha-256
`

// Server is a PostgreSQL that one test has to itself, and so may crash.
type Server struct {
	URL string

	bin, dir, host string
	port           int
	owner          *syscall.Credential
}

// NewServer starts a server on a port, until the test ends. It is skipped or fails as URL is.
func NewServer(tb testing.TB, port int) *Server {
	tb.Helper()
	return NewServerOn(tb, "127.0.0.1", port)
}

// NewServerOn is NewServer on one of the machine's IPv4 addresses.
func NewServerOn(tb testing.TB, host string, port int) *Server {
	tb.Helper()
	bin := Programs(tb)
	dir, err := os.MkdirTemp("", "qilbee-postgres-") //nolint:usetesting // another user must be able to reach it
	check(tb, err)
	password := rand.Text()
	s := &Server{
		URL:  fmt.Sprintf("postgres://qilbee:%s@%s:%d/postgres?sslmode=disable", password, host, port),
		bin:  bin,
		dir:  dir,
		host: host,
		port: port,
	}
	tb.Cleanup(func() {
		_ = s.Crash(context.Background())
		check(tb, os.RemoveAll(dir))
	})
	if os.Geteuid() == 0 { // which PostgreSQL refuses to be
		s.owner = &syscall.Credential{Uid: 65534, Gid: 65534}
		check(tb, os.Chown(dir, 65534, 65534))
	}
	check(tb, os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o644))
	check(tb, s.run(
		tb.Context(), "initdb", "--username=qilbee", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8",
		"--locale=C", "--no-sync",
	))
	check(tb, s.WriteFile("pg_hba.conf", []byte(passwordsOnly)))
	check(tb, s.Start(tb.Context()))
	return s
}

// Programs returns the folder of PostgreSQL's programs. It is skipped or fails as URL is.
func Programs(tb testing.TB) string {
	tb.Helper()
	// Debian keeps the server's programs off PATH.
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if onPath, err := exec.LookPath("initdb"); err == nil {
		candidates = append(candidates, onPath)
	}
	if len(candidates) == 0 {
		missing(tb, "PostgreSQL is not installed")
	}
	initdb, err := filepath.EvalSymlinks(candidates[len(candidates)-1])
	check(tb, err)
	return filepath.Dir(initdb)
}

// Start starts the server, and waits until it has recovered.
func (s *Server) Start(ctx context.Context) error {
	return s.run(
		ctx, "pg_ctl", "start", "--wait", "--timeout=300", "--log=log", "-o",
		fmt.Sprintf("-p %d -k %s -c listen_addresses=%s", s.port, s.dir, s.host),
	)
}

// Crash stops the server with no checkpoint.
func (s *Server) Crash(ctx context.Context) error {
	return s.run(ctx, "pg_ctl", "stop", "--wait", "--mode=immediate")
}

// WriteFile puts a private file in the server's data folder, such as server.key or standby.signal.
func (s *Server) WriteFile(name string, content []byte) error {
	path := filepath.Join(s.dir, "data", name)
	if err := os.WriteFile(path, content, 0o600); err != nil || s.owner == nil {
		return err
	}
	return os.Chown(path, int(s.owner.Uid), int(s.owner.Gid))
}

// Restart restarts the server with these lines of configuration, in place of any that were given before.
func (s *Server) Restart(ctx context.Context, settings ...string) error {
	if err := s.WriteFile("postgresql.auto.conf", []byte(strings.Join(settings, "\n")+"\n")); err != nil {
		return err
	}
	if err := s.run(ctx, "pg_ctl", "stop", "--wait"); err != nil {
		return err
	}
	return s.Start(ctx)
}

func (s *Server) run(ctx context.Context, program string, args ...string) error {
	data := "--pgdata=data"
	if program == "pg_rewind" {
		data = "--target-pgdata=data"
	}
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, program), append(args, data)...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}
