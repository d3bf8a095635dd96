package e2e_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

func postgresTool(t *testing.T, url, name string, args ...string) {
	t.Helper()
	if output, err := exec.Command(
		filepath.Join(postgrestest.Programs(t), name),
		append(args, "--dbname", url)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", name, err, output)
	}
}

func TestTryingBackupsBesideTheLivePlatform(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	live := c.Serve()
	executor := c.AddExecutor("one", []*cluster.Server{live})
	shipScript(t, live.Client)
	marker, request := holdCall(t, live.Client, "held")
	awaitCollection(t, executor.Dir)

	// The platform is idle, so no journal shows that these are copies.
	backup := filepath.Join(t.TempDir(), "qilbee.dump")
	dumped := strings.Replace(c.Database.URL, "/postgres?", "/drill?", 1)
	postgresTool(t, c.Database.URL, "pg_dump", "--format=custom", "--file", backup)
	postgresTool(t, c.Database.URL, "psql", "--command", "CREATE DATABASE drill")
	postgresTool(t, dumped, "pg_restore", backup)
	for _, url := range []string{dumped, c.Database.Recover(t, cluster.FreePort()).URL} {
		drill := c.Serve("QILBEED_DATABASE_URL=" + url)
		if _, err := drill.Client.Call(t.Context(), "drill", running("", long)); !contracts.IsAny(
			err, contracts.RestorePending,
		) {
			t.Errorf("a call on the copy gave %v", err)
		}
		if receipt := must(drill.Client.Cancel(t.Context(), "held")); receipt.State.Final() {
			t.Errorf("after a cancel on the copy, the call is %s", receipt.State)
		}
	}
	marker.Lower()
	if receipt := must(live.Client.Call(t.Context(), "held", request)); receipt.State != contracts.StateSucceeded ||
		receipt.PayloadErased {
		t.Errorf("the live call is %+v", receipt)
	}
	awaitCollection(t, executor.Dir)

	qilbeed(t, true, "nothing was changed", "restore", "--config", c.ConfigFile)
	if receipt := must(
		live.Client.Call(t.Context(), "next", running("", long)),
	); receipt.State != contracts.StateSucceeded {
		t.Errorf("the next live call is %+v", receipt)
	}
	qilbeed(t, true, "ok    records", "doctor", "--config", c.ConfigFile)
}

func TestPostgreSQLKeepsItsIdentityForAnyRole(t *testing.T) {
	t.Parallel()
	server := postgrestest.NewServer(t, cluster.FreePort())
	identity := func(url string) string {
		store := must(postgres.Open(t.Context(), url))
		defer store.Close()
		return must(store.Identity(t.Context()))
	}
	before, plain := identity(server.URL), server.URL+"&options=-crole%3Dplain"
	postgresTool(t, server.URL, "psql", "--command", "VACUUM FULL")
	postgresTool(
		t, server.URL, "psql", "--command", "CREATE ROLE plain; GRANT ALL ON ALL TABLES IN SCHEMA public TO plain",
	)
	must(0, server.Crash(t.Context()))
	must(0, server.Start(t.Context()))
	if after := identity(plain); after != before {
		t.Errorf("it was %q, and is %q", before, after)
	}
	postgresTool(t, server.URL, "psql", "--command", "REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
	if partial := identity(plain); partial == "" || !strings.HasSuffix(before, partial) {
		t.Errorf("without the control functions it is %q, and with them %q", partial, before)
	}
}

func TestDoctorAndAMetricNameDamagedRecords(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	server := c.Serve()
	c.AddExecutor("one", []*cluster.Server{server})
	shipScript(t, server.Client)
	c.AddExecutor("old", []*cluster.Server{server})
	c.Qilbee(server, "", "executor", "retire", "old", "--force")
	server.Kill(t.Context())
	// With no worker, nothing is acknowledged.
	gateway := c.Serve("QILBEED_ROLES=gateway")
	must(gateway.Client.Call(t.Context(), "victim", running("", long)))
	gateway.Kill(t.Context())

	db := sqlx.MustOpen("postgres", c.Database.URL)
	defer db.Close()
	db.MustExec(
		`UPDATE records SET value = 'garbage' WHERE (kind, id) IN (('invocation', 'victim'), ('executor', 'old'))`,
	)
	must(0, server.Start(t.Context()))
	if receipt := must(
		server.Client.Call(t.Context(), "next", running("", long)),
	); receipt.State != contracts.StateSucceeded {
		t.Errorf("the next call is %+v", receipt)
	}
	sandboxtest.Eventually(
		t, "the metric counts both", func() bool { return server.Metric("qilbee_damaged_records") == 2 },
	)
	for _, says := range []string{`executor "old"`, `invocation "victim"`, "ok    executor one", "1 of the checks failed"} {
		qilbeed(t, false, says, "doctor", "--config", c.ConfigFile)
	}
}
