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
	recovered := *s
	recovered.port, recovered.dir = port, filepath.Join(s.dir, "recovered")
	recovered.URL = strings.Replace(s.URL, fmt.Sprint(":", s.port, "/"), fmt.Sprint(":", port, "/"), 1)
	check := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	check(os.Mkdir(recovered.dir, 0o700))
	if s.owner != nil {
		check(os.Chown(recovered.dir, int(s.owner.Uid), int(s.owner.Gid)))
	}
	check(recovered.run(tb.Context(), "pg_basebackup", "--dbname="+s.URL, "--checkpoint=fast", "--no-sync", "--write-recovery-conf"))
	check(recovered.Start(tb.Context()))
	tb.Cleanup(func() { _ = recovered.Crash(context.Background()) })
	check(recovered.run(tb.Context(), "pg_ctl", "promote", "--wait"))
	return &recovered
}
