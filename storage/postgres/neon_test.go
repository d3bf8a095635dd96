package postgres_test

import (
	"testing"

	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

// Neon cannot run here. The stand-in is a PostgreSQL with the settings of a Neon
// compute node, and a synchronous standby in the place of its WAL proposer.
func TestNeonIsDurableWithoutFsync(t *testing.T) {
	t.Parallel()
	const (
		noFsync  = "fsync = off"
		proposer = "synchronous_standby_names = 'walproposer'"
		timeline = "neon.timeline_id = '0123456789abcdef0123456789abcdef'"
		branch   = "neon.timeline_id = 'fedcba9876543210fedcba9876543210'"
	)
	server := postgrestest.NewServer(t, freePort(t))
	running := open(t, server.URL)
	standby := server.Standby(t, freePort(t))
	check(t, standby.Restart(
		t.Context(), "primary_conninfo = '"+server.URL+"&application_name=walproposer'",
		"wal_retrieve_retry_interval = 50",
	))

	check(t, server.Restart(t.Context(), noFsync))
	expectRefusal(t, server.URL, "fsync is off")
	expectRefusal(t, server.URL+"&neon.timeline_id=0123456789abcdef0123456789abcdef", "fsync is off")
	holds(t, running, "a") // drops the connection that the restart ended
	if err := running.Commit(t.Context(), create("a", "x")); err == nil {
		t.Error("a store that was already open wrote to a server with fsync off")
	}
	check(t, server.Restart(t.Context(), noFsync, proposer))
	expectRefusal(t, server.URL, "fsync is off")

	identities := map[string]bool{}
	for _, setting := range []string{timeline, branch} {
		check(t, server.Restart(t.Context(), noFsync, proposer, setting))
		store := open(t, server.URL)
		check(t, store.Commit(t.Context(), create(setting, "x")))
		identity, err := store.Identity(t.Context())
		check(t, err)
		identities[identity] = true
	}
	if len(identities) != 2 {
		t.Error("a branch has the identity of its parent")
	}
}
