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
	return s.StandbyOn(tb, s.host, port)
}

// StandbyOn is Standby on another address.
func (s *Server) StandbyOn(tb testing.TB, host string, port int) *Server {
	tb.Helper()
	standby := *s
	standby.host, standby.port, standby.dir = host, port, filepath.Join(s.dir, fmt.Sprint(port))
	standby.URL = strings.Replace(s.URL, fmt.Sprint(s.host, ":", s.port, "/"), fmt.Sprint(host, ":", port, "/"), 1)
	check(tb, os.Mkdir(standby.dir, 0o700))
	if s.owner != nil {
		check(tb, os.Chown(standby.dir, int(s.owner.Uid), int(s.owner.Gid)))
	}
	check(tb, standby.Clone(tb.Context(), s))
	tb.Cleanup(func() { _ = standby.Crash(context.Background()) })
	return &standby
}

// Promote makes a standby a primary.
func (s *Server) Promote(ctx context.Context) error {
	return s.run(ctx, "pg_ctl", "promote", "--wait", "--timeout=300")
}

// Clone replaces a stopped server's data with a copy of a primary's, and starts it as that one's standby.
func (s *Server) Clone(ctx context.Context, primary *Server) error {
	if err := os.RemoveAll(filepath.Join(s.dir, "data")); err != nil {
		return err
	}
	return s.follow(ctx, "pg_basebackup", "--dbname="+primary.URL, "--checkpoint=fast")
}

// Rewind is Clone for a former primary, and copies only what has changed. Both servers
// need wal_log_hints, and the new primary must have made a checkpoint since its promotion.
func (s *Server) Rewind(ctx context.Context, primary *Server) error {
	return s.follow(ctx, "pg_rewind", "--source-server="+primary.URL)
}

func (s *Server) follow(ctx context.Context, program string, args ...string) error {
	if err := s.run(ctx, program, append(args, "--no-sync", "--write-recovery-conf")...); err != nil {
		return err
	}
	return s.Start(ctx)
}
