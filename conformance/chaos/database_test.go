package chaos_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

// replicaSettings bound the WAL, the log and the time to recover, and keep what pg_rewind needs.
var replicaSettings = []string{
	"wal_log_hints = on", "wal_keep_size = 192MB", "max_wal_size = 2GB", "wal_recycle = off", "wal_init_zero = off",
	"shared_buffers = 1GB", "checkpoint_timeout = 90s", "wal_retrieve_retry_interval = 100ms",
	"log_min_messages = log", "log_checkpoints = off",
}

type databaseServer struct {
	*postgrestest.Server
	host host
}

// database is a primary, and in a full run its synchronous standby.
type database struct {
	*run
	// url names both.
	url string
	// suffering is held for the length of a fault. primary and standby need it.
	suffering        sync.Mutex
	primary, standby databaseServer
	// up is held while there is no primary, and shared by the kill of a gateway. A gateway needs a
	// primary to start, and one must run all through a failover, or the new primary is taken for a copy.
	up sync.RWMutex
	// hosts are those of both servers, in no order.
	hosts   []host
	rejoins counter
}

func startDatabase(r *run, n *network) *database {
	d := &database{run: r}
	first := n.addHost()
	first.do(func() {
		d.primary = databaseServer{postgrestest.NewServerOn(r.T, first.address, cluster.FreePort()), first}
	})
	d.url = d.primary.URL
	if !*full {
		return d
	}
	second := n.addHost()
	must(0, first.try(func() error { return d.primary.Restart(r.ctx, replicaSettings...) }))
	second.do(func() {
		d.standby = databaseServer{d.primary.StandbyOn(r.T, second.address, cluster.FreePort()), second}
	})
	d.url = strings.Replace(d.url, "/postgres?", ","+must(url.Parse(d.standby.URL)).Host+"/postgres?", 1)
	d.hosts = []host{first, second}
	d.synchronize()
	return d
}

// ask runs a statement on the primary, on a connection of its own. It returns the first value, if there is one.
func (d *database) ask(statement string) (value string) {
	db := must(sql.Open("postgres", d.primary.URL))
	defer db.Close()
	d.retry(func() error {
		ctx, cancel := context.WithTimeout(d.ctx, stalled)
		defer cancel()
		if err := db.QueryRowContext(ctx, statement).Scan(&value); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		return nil
	})
	return value
}

// awaitStandby has commits wait for the standbys that names matches. The checkpointer
// is what tells the other processes, so that is so once a checkpoint has been made.
func (d *database) awaitStandby(names string) {
	d.ask(fmt.Sprintf("ALTER SYSTEM SET synchronous_standby_names = '%s'", names))
	d.ask("SELECT pg_reload_conf()")
	d.ask("CHECKPOINT")
}

// synchronize returns once the standby has every commit, and will have each later one before its acknowledgement.
func (d *database) synchronize() {
	d.awaitStandby("*")
	d.retry(d.standbyCaughtUp("sync"))
}

// standbyCaughtUp tests whether a standby in a state has replayed all that the primary has by now.
func (d *database) standbyCaughtUp(state string) func() error {
	query := fmt.Sprintf(
		"SELECT count(*) FROM pg_stat_replication WHERE sync_state = '%s' AND replay_lsn >= '%s'",
		state, d.ask("SELECT pg_current_wal_flush_lsn()"),
	)
	return func() error {
		if d.ask(query) == "0" {
			return errors.New("the standby has not caught up")
		}
		return nil
	}
}

// rejoin makes the former primary the standby. Until then the new one commits alone, and so no failover may come.
func (d *database) rejoin() {
	old := d.standby
	err := old.host.try(func() error { return old.Rewind(d.ctx, d.primary.Server) })
	if err == nil {
		caughtUp, deadline := d.standbyCaughtUp("async"), time.Now().Add(time.Minute)
		for err = caughtUp(); err != nil && time.Now().Before(deadline); err = caughtUp() {
			time.Sleep(200 * time.Millisecond)
		}
	}
	if err == nil {
		d.rejoins.add("by pg_rewind", 1)
	} else {
		d.Logf("the former primary is copied anew, since it could not be rewound: %v", err)
		d.rejoins.add("by pg_basebackup", 1)
		old.Crash(d.ctx)
		d.retry(func() error { return old.host.try(func() error { return old.Clone(d.ctx, d.primary.Server) }) })
	}
	d.synchronize()
}

func crashDatabase(b blow) {
	d := b.database
	d.ask("CHECKPOINT") // which keeps the recovery short
	d.up.Lock()
	defer d.up.Unlock()
	must(0, d.primary.Crash(b.ctx))
	time.Sleep(b.length)
	must(0, d.primary.host.try(func() error { return d.primary.Start(b.ctx) }))
}

// failingOver promotes the standby once lose has taken the primary away. Its fence stops the old primary for good.
func failingOver(lose func(blow) (fence func())) func(blow) {
	return func(b blow) {
		d := b.database
		d.synchronize()
		func() {
			d.up.Lock()
			defer d.up.Unlock()
			b.awaitExecutors()
			fence := lose(b)
			must(0, d.standby.Promote(b.ctx))
			fence()
			d.primary, d.standby = d.standby, d.primary
			d.awaitStandby("")
			b.awaitIdentity()
		}()
		d.rejoin()
	}
}

func killPrimary(b blow) (fence func()) {
	must(0, b.database.primary.Crash(b.ctx))
	return func() {}
}

// cutOffPrimary first leaves it with the gateways, whose commits it then stores and cannot replicate.
func cutOffPrimary(b blow) (fence func()) {
	old := b.database.primary
	fromStandby := b.network.sever(old.host, b.database.standby.host)
	time.Sleep(b.sometimes(11 * time.Second)) // longer than a gateway repeats a commit
	fromAll := b.network.sever(old.host, host{})
	return func() {
		must(0, old.Crash(b.ctx))
		fromStandby()
		fromAll()
	}
}
