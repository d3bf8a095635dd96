package chaos_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// fault strikes a part, and returns once the part is whole again. Its sleeps are the fault itself.
type fault struct {
	name       string
	onExecutor bool
	strike     func(w *world, p *part, length time.Duration, random *rand.Rand)
}

var faults = []fault{
	{"kill a gateway", false, killing(nil)},
	{"kill an executor", true, killing(nil)},
	{"wipe a journal", true, killing(func(p *part) { replaceJournal(p, nil) })},
	{"restore a journal", true, restoreJournal},
	{"pause a gateway", false, pause},
	{"pause an executor", true, pause},
	{"restart PostgreSQL", false, restartDatabase},
	{"drop a gateway's replies", false, troubling(trouble{lostReplies: 0.3})},
	{"drop an executor's requests and replies", true, troubling(trouble{lostRequests: 0.2, lostReplies: 0.3})},
	{"spoil most exchanges at a proxy", false, spoilExchanges},
	{"refuse connections at a proxy", false, refuseConnections},
	{"delay a gateway's replies", false, troubling(trouble{delay: 200 * time.Millisecond})},
	{"delay an executor's replies", true, troubling(trouble{delay: 500 * time.Millisecond})},
	{"skew a gateway's clock", false, skewing(8 * time.Second)},
	{"skew an executor's clock, which prunes early", true, skewing(24 * time.Hour)},
	{
		"fail commits that succeeded",
		false,
		func(_ *world, p *part, length time.Duration, _ *rand.Rand) { turn(p, knobs{Lies: 0.5}, length) },
	},
}

func killing(meanwhile func(*part)) func(*world, *part, time.Duration, *rand.Rand) {
	return func(w *world, p *part, length time.Duration, _ *rand.Rand) {
		defer p.blackOut(time.Now())
		p.Kill(w.Context())
		if meanwhile != nil {
			meanwhile(p)
		}
		time.Sleep(length)
		w.databaseUp.RLock()
		defer w.databaseUp.RUnlock()
		must(0, p.Start(w.Context()))
	}
}

func (p *part) blackOut(since time.Time) {
	p.blackouts = append(p.blackouts, [2]time.Time{since, time.Now()})
}

// restoreJournal lets calls run between the backup and the restore.
func restoreJournal(w *world, p *part, length time.Duration, random *rand.Rand) {
	killing(backUpJournal)(w, p, 0, random)
	time.Sleep(length + time.Second)
	killing(func(p *part) { replaceJournal(p, p.backup) })(w, p, 0, random)
}

func journalFiles(p *part) []string { return must(filepath.Glob(filepath.Join(p.dir, "journal.db*"))) }

func backUpJournal(p *part) {
	p.backup = map[string][]byte{}
	for _, file := range journalFiles(p) {
		p.backup[file] = must(os.ReadFile(file))
	}
}

func replaceJournal(p *part, with map[string][]byte) {
	for _, file := range journalFiles(p) {
		must(0, os.Remove(file))
	}
	for file, content := range with {
		must(0, os.WriteFile(file, content, 0o600))
	}
}

// pause is now and then longer than the time to dispatch, and than any lease.
func pause(_ *world, p *part, length time.Duration, random *rand.Rand) {
	if random.IntN(10) == 0 {
		length = 16 * time.Second
	}
	p.Signal(syscall.SIGSTOP)
	time.Sleep(length)
	p.Signal(syscall.SIGCONT)
}

func restartDatabase(w *world, _ *part, length time.Duration, _ *rand.Rand) {
	w.databaseUp.Lock()
	defer w.databaseUp.Unlock()
	must(0, w.database.Crash(w.Context()))
	time.Sleep(length)
	must(0, w.database.Start(w.Context()))
}

func troubling(t trouble) func(*world, *part, time.Duration, *rand.Rand) {
	return func(_ *world, p *part, length time.Duration, _ *rand.Rand) {
		p.trouble.Store(&t)
		time.Sleep(length)
		p.trouble.Store(new(trouble))
	}
}

// skewing lasts long enough for an executor to prune by the wrong clock.
func skewing(by time.Duration) func(*world, *part, time.Duration, *rand.Rand) {
	return func(_ *world, p *part, length time.Duration, random *rand.Rand) {
		defer p.blackOut(time.Now()) // the horizon can pass tickets that are on their way
		turn(p, knobs{Skew: by * time.Duration(1-2*random.IntN(2))}, length+time.Second)
	}
}

func turn(p *part, to knobs, length time.Duration) {
	p.set(to)
	time.Sleep(length)
	p.set(knobs{})
}

func (p *part) set(k knobs) {
	request := must(http.NewRequest(http.MethodPost, p.URL+"/knobs", bytes.NewReader(must(json.Marshal(k)))))
	request.Close = true
	must(http.DefaultClient.Do(request)).Body.Close()
}
