package postgrestest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Recover starts a server on a port from a physical backup of this one, as point-in-time recovery does.
func (s *Server) Recover(tb testing.TB, port int) *Server {
	tb.Helper()
	recovered := s.Standby(tb, port)
	check(tb, recovered.Promote(tb.Context()))
	return recovered
}

// Standby starts a hot standby of this server on a port.
func (s *Server) Standby(tb testing.TB, port int) *Server {
	tb.Helper()
	standby := *s
	standby.port, standby.dir = port, filepath.Join(s.dir, fmt.Sprint(port))
	standby.URL = strings.Replace(s.URL, fmt.Sprint(":", s.port, "/"), fmt.Sprint(":", port, "/"), 1)
	check(tb, os.Mkdir(standby.dir, 0o700))
	if s.owner != nil {
		check(tb, os.Chown(standby.dir, int(s.owner.Uid), int(s.owner.Gid)))
	}
	check(tb, standby.run(
		tb.Context(), "pg_basebackup", "--dbname="+s.URL, "--checkpoint=fast", "--no-sync", "--write-recovery-conf",
	))
	check(tb, standby.Start(tb.Context()))
	tb.Cleanup(func() { _ = standby.Crash(context.Background()) })
	return &standby
}

// Promote makes a standby a primary.
func (s *Server) Promote(ctx context.Context) error {
	return s.run(ctx, "pg_ctl", "promote", "--wait")
}
