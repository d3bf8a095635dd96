package chaos_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// target is what a fault takes for itself while it lasts.
type target int

const (
	aGateway target = iota
	anExecutor
	theDatabase
	theVault
)

// fault strikes, and returns once its target is whole again. Its sleeps are the fault itself.
type fault struct {
	name   string
	target target
	// weight is how often it comes. Those that stop every call are rare.
	weight int
	strike func(blow)
}

// blow is one occurrence of a fault.
type blow struct {
	*world
	// part is the target, if that is a gateway or an executor.
	part   *part
	length time.Duration
	random *rand.Rand
}

// sometimes is now and then long in a full run, and otherwise the blow's length.
func (b blow) sometimes(long time.Duration) time.Duration {
	if *full && b.random.IntN(12) == 0 {
		return long
	}
	return b.length
}

var faults = []fault{
	{"kill a gateway", aGateway, 4, killGateway},
	{"kill an executor", anExecutor, 5, func(b blow) { killExecutor(b, func() {}) }},
	{"wipe a journal", anExecutor, 3, func(b blow) { killExecutor(b, func() { replaceJournal(b.part, nil) }) }},
	{"restore a journal", anExecutor, 3, restoreJournal},
	{"pause a gateway", aGateway, 4, pause},
	{"pause an executor", anExecutor, 5, pause},
	{"crash PostgreSQL", theDatabase, 1, crashDatabase},
	{"drop a gateway's replies", aGateway, 4, turning(knobs{LostReplies: 0.3})},
	{"drop an executor's requests and replies", anExecutor, 5, turning(knobs{LostRequests: 0.2, LostReplies: 0.3})},
	{"spoil most exchanges at a proxy", aGateway, 4, turning(knobs{Spoil: 0.7})},
	{"refuse connections at a gateway", aGateway, 4, func(b blow) { turning(knobs{Refuse: b.length})(b) }},
	{"delay a gateway's replies", aGateway, 4, turning(knobs{Delay: 200 * time.Millisecond})},
	{"delay an executor's replies", anExecutor, 5, turning(knobs{Delay: 500 * time.Millisecond})},
	{"skew a gateway's clock", aGateway, 4, skewing(8 * time.Second)},
	{"skew an executor's clock, which prunes early", anExecutor, 4, skewing(24 * time.Hour)},
	{"fail commits that succeeded", aGateway, 5, turning(knobs{Lies: 0.5})},
}

// fullFaults need a full run.
var fullFaults = []fault{
	{"partition a gateway from the callers and Vault", aGateway, 4, partitioning(outside)},
	{"partition a gateway from the database", aGateway, 4, partitioning(databaseHosts)},
	{"partition an executor from a gateway", anExecutor, 5, partitioning(oneGateway)},
	{"partition an executor from every host", anExecutor, 5, partitioning(func(blow) []host { return []host{{}} })},
	{"pause Vault", theVault, 3, pauseVault},
	{"seal Vault", theVault, 3, sealVault},
	{"kill Vault", theVault, 2, killVault},
	{"kill the primary, and fail over", theDatabase, 1, failingOver(killPrimary)},
	{"cut the primary off, and fail over", theDatabase, 1, failingOver(cutOffPrimary)},
}

func killGateway(b blow) {
	b.database.up.RLock()
	defer b.database.up.RUnlock()
	b.part.Kill(b.ctx)
	time.Sleep(b.length)
	b.restart(b.part)
}

func killExecutor(b blow, meanwhile func()) {
	defer b.part.blackOut(time.Now())
	b.part.Kill(b.ctx)
	meanwhile()
	time.Sleep(b.length)
	b.restart(b.part)
}

func (p *part) blackOut(since time.Time) {
	p.blackouts = append(p.blackouts, [2]time.Time{since, time.Now()})
}

// restoreJournal lets calls run between the backup and the restore.
func restoreJournal(b blow) {
	backup, between := map[string][]byte{}, b.length+time.Second
	b.length = 0
	killExecutor(b, func() {
		for _, file := range journalFiles(b.part) {
			backup[file] = must(os.ReadFile(file))
		}
	})
	time.Sleep(between)
	killExecutor(b, func() { replaceJournal(b.part, backup) })
}

func journalFiles(p *part) []string { return must(filepath.Glob(filepath.Join(p.Dir, "journal.db*"))) }

func replaceJournal(p *part, with map[string][]byte) {
	for _, file := range journalFiles(p) {
		must(0, os.Remove(file))
	}
	for file, content := range with {
		must(0, os.WriteFile(file, content, 0o600))
	}
}

func pause(b blow) {
	b.part.Signal(syscall.SIGSTOP)
	time.Sleep(b.sometimes(16 * time.Second)) // longer than the time to dispatch, and than any lease
	b.part.Signal(syscall.SIGCONT)
}

func turning(to knobs) func(blow) {
	return func(b blow) {
		b.set(b.part, to)
		time.Sleep(b.length)
		b.set(b.part, knobs{})
	}
}

// skewing lasts long enough for an executor to prune by the wrong clock.
func skewing(by time.Duration) func(blow) {
	return func(b blow) {
		defer b.part.blackOut(time.Now()) // the horizon can pass tickets that are on their way
		b.length += time.Second
		turning(knobs{Skew: by * time.Duration(1-2*b.random.IntN(2))})(b)
	}
}

// partitioning drops the packets that a part sends to other hosts, those that it is sent, or both.
func partitioning(others func(blow) []host) func(blow) {
	return func(b blow) {
		direction := b.random.IntN(3)
		for _, other := range others(b) {
			if direction != 0 {
				defer b.network.drop(b.part.host, other)()
			}
			if direction != 1 {
				defer b.network.drop(other, b.part.host)()
			}
		}
		time.Sleep(b.sometimes(11 * time.Second)) // longer than the time to dispatch, or to repeat a commit
	}
}

func outside(b blow) []host       { return []host{b.network.outside} }
func databaseHosts(b blow) []host { return b.database.hosts }
func oneGateway(b blow) []host    { return []host{b.gateways[b.random.IntN(len(b.gateways))].host} }
