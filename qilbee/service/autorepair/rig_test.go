package autorepair_test

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/developer"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
	"github.com/qilbee-tools/platform/refserver/developer/openai"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

// The release has two bugs: a text with no comma, and one with nothing after it.
const (
	header = "def initial(text: str) -> str:\n"
	broken = header + "    rest = text.split(',')[1]\n    return rest[0]\n"
	fixed  = header + "    if ',' not in text:\n        raise ValueError('give a comma')\n" +
		"    return text.split(',')[1][0]\n"
	shouts = header + "    return text.partition(',')[2][:1].upper()\n"
)

var scope = contracts.Namespace{Tenant: "operator", Scope: "default"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// skewedStore has a clock that a test can put forward.
type skewedStore struct {
	storage.Walker
	skew atomic.Int64
}

func (s *skewedStore) Now(ctx context.Context) (time.Time, error) {
	now, err := s.Walker.Now(ctx)
	return now.Add(time.Duration(s.skew.Load())), err
}

// rig is a real platform with a broken tool, whose model is a script.
type rig struct {
	*testing.T
	*qilbeetest.Server
	store *skewedStore
	model *modeltest.Server
}

func newRig(t *testing.T, daily *contracts.RepairBudget) rig {
	t.Parallel()
	database := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "store.db")))
	t.Cleanup(func() { _ = database.Close() })
	r := rig{T: t, store: &skewedStore{Walker: database}, model: modeltest.Start(t)}
	r.Server = qilbeetest.Start(t, qilbeetest.Options{Config: refserver.Config{Store: r.store}})
	qilbeetest.Ship(t, r.Client, "initial", broken, `{"input": {"text": "a,B"}, "expected": "B"}`)
	must(r.Client.SetPolicy(t.Context(), "initial", contracts.PolicySpec{Rule: contracts.RuleSuite, AutoRepair: daily}))
	return r
}

func (r rig) key(subject string, can ...contracts.Capability) *client.Client {
	grant := contracts.Grant{Subject: subject, Scopes: []string{scope.Scope}, Capabilities: can}
	return r.Connect(r, must(r.Client.CreateKey(r.Context(), subject, grant)).Token, "")
}

func saying(source string) modeltest.Turn {
	return modeltest.Turn{Text: "```python\n" + source + "```"}
}

// startWorker runs a worker whose key can only report.
func (r rig) startWorker(turns ...modeltest.Turn) {
	r.model.Add(turns...)
	worker := developer.Worker{
		Client:    r.key("worker", contracts.CanReport),
		Generator: must(openai.New(openai.Config{URL: r.model.OpenAIURL, Model: "scripted"})),
		Lease:     10 * time.Minute,
	}
	var running sync.WaitGroup
	running.Go(func() { _ = worker.Run(r.Context()) })
	r.Cleanup(running.Wait)
}

func callWith(text string) contracts.CallRequest {
	return contracts.CallRequest{Tool: "initial", Input: []byte(`{"text": "` + text + `"}`)}
}

func (r rig) call(id, text string) { must(r.Client.Call(r.Context(), id, callWith(text))) }

// fail makes the calls ID1 to ID3, each with another text that ends as given.
func (r rig) fail(id, ending string) {
	for _, n := range []string{"1", "2", "3"} {
		r.call(id+n, "planted-"+n+ending)
	}
}

func (r rig) developments() []contracts.Development {
	return must(client.Collect(r.Client.Developments(r.Context(), "initial")))
}

// await waits until there are so many developments, and a condition holds of the newest.
func (r rig) await(count int, holds func(contracts.Development) bool) (d contracts.Development) {
	r.Helper()
	sandboxtest.Eventually(r, "the development has got that far", func() bool {
		all := r.developments()
		if len(all) != count {
			return false
		}
		d = all[0]
		return holds(d)
	})
	return d
}

func opened(contracts.Development) bool  { return true }
func ended(d contracts.Development) bool { return d.State.Final() }
func decided(d contracts.Development) bool {
	return d.Decision != nil || (d.State.Final() && d.Candidate == "")
}

func (r rig) expectPrompt(number int, has []string, lacks ...string) {
	r.Helper()
	prompt := r.model.Requests()[number-1].Prompt
	for _, text := range has {
		if !strings.Contains(prompt, text) {
			r.Errorf("prompt %d lacks %q:\n%s", number, text, prompt)
		}
	}
	for _, text := range lacks {
		if strings.Contains(prompt, text) {
			r.Errorf("prompt %d has %q:\n%s", number, text, prompt)
		}
	}
}

func (r rig) erase(call string) {
	request := contracts.ErasureRequest{Scope: scope.Scope, Invocation: call}
	must(r.Client.Erase(r.Context(), scope.Tenant, call, request))
}

// records returns every stored record of the scope.
func (r rig) records() (all []storage.Record) {
	for _, kind := range refserver.RecordKinds() {
		query := storage.Query{Kind: kind.Name, Tenant: scope.Tenant, Scope: scope.Scope, Limit: 1000}
		all = append(all, must(r.store.Scan(r.Context(), query))...)
	}
	return all
}

func (r rig) awaitGone(text string) {
	r.Helper()
	sandboxtest.Eventually(r, "no record has "+text, func() bool {
		for _, record := range r.records() {
			if strings.Contains(string(record.Value), text) {
				return false
			}
		}
		return true
	})
}

func (r rig) expectIntact() {
	must(
		integrity.Check(r.Context(), r.store, refserver.RecordKinds(), func(d integrity.Damage) { r.Errorf("%+v", d) }),
	)
}
