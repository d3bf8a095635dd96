package e2e_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// once returns a client that repeats nothing, so that it hides no refusal.
func once(server *cluster.Server, token string) *client.Client {
	return must(client.New(client.Config{URL: server.URL, Token: token, Patience: 1}))
}

func succeeds(t *testing.T, c *client.Client) (contracts.Receipt, error) {
	receipt, err := c.Call(t.Context(), client.NewID(), running("", long))
	if err == nil && receipt.State != contracts.StateSucceeded {
		err = fmt.Errorf("the call is %s", receipt.State)
	}
	return receipt, err
}

func TestRotationUnderLoadDropsNoCall(t *testing.T) {
	p := startPair(t, "")
	var calls atomic.Int64
	var rotated atomic.Bool
	var load sync.WaitGroup
	for _, server := range p.servers {
		load.Go(func() {
			for c := once(server, p.Token); !rotated.Load(); calls.Add(1) {
				if _, err := succeeds(t, c); err != nil {
					t.Error(err)
				}
			}
		})
	}
	defer load.Wait()
	defer rotated.Store(true)

	old := map[identity.Dir]string{}
	for _, e := range p.executors {
		old[identity.Dir(e.Dir)] = must(identity.Dir(e.Dir).Credential())
		p.Register(e, p.servers[0], "--rotate")
		must(p.Qilbeed("identity", "--data", e.Dir, "--drop-old"))
	}
	for dir, credential := range old {
		sandboxtest.Eventually(t, "the old credential is dead", func() bool { return !dir.Accepts(credential) })
	}
	during := calls.Load()
	sandboxtest.Eventually(t, "calls go on", func() bool { return calls.Load() > during+20 })
	t.Logf("%d calls", calls.Load())
}

func TestSealedVault(t *testing.T) {
	const hold = 4 * time.Second
	p := startPair(t, `hold = "`+hold.String()+`"`)
	marker, request := holdCall(t, p.a, "begun")
	c, beforeSealing := once(p.servers[0], p.Token), time.Now()
	p.Vault.Seal()

	var refusal error
	sandboxtest.Eventually(t, "calls are refused", func() bool { _, refusal = succeeds(t, c); return refusal != nil })
	if worked := time.Since(beforeSealing); worked < hold || !errors.Is(refusal, contracts.NoExecutor) {
		t.Errorf("after %v: %v", worked, refusal)
	}
	if _, err := c.Call(t.Context(), "refused", running("", long)); !errors.Is(err, contracts.NoExecutor) ||
		p.Dispatches("refused") > 0 {
		t.Errorf("got %v", err)
	}
	marker.Lower()
	p.expectOnce(t, must(c.Call(t.Context(), "begun", request)), contracts.StateSucceeded)
	if report, err := p.Qilbeed("doctor", "--config", p.ConfigFile); err == nil ||
		!strings.Contains(report, "vault operator unseal") {
		t.Errorf("doctor gave %v:\n%s", err, report)
	}

	p.Vault.Unseal()
	// The refused ID was not used up.
	p.expectOnce(t, must(p.a.Call(t.Context(), "refused", running("value = 1", long))), contracts.StateSucceeded)
}

func TestAQuietTenantDuringAFlood(t *testing.T) {
	// With the default limits, the flood may have more calls in flight than there are slots.
	p := startPair(t, "", "--slots", "4")
	flooder := must(p.a.CreateTenant(t.Context(), "flood")).Token
	qilbeetest.Ship(t, once(p.servers[0], flooder), "script", script, `{"input": {}, "expected": null}`)
	marker := sandboxtest.NewMarker()
	endless := running(marker.Raise()+".wait()", 0)
	must(once(p.servers[0], flooder).Evaluate(t.Context(), "long", contracts.EvaluationRequest{
		Tool: "script", Cases: []contracts.Case{{Input: endless.Input, Succeeds: true}},
	}))

	var refused atomic.Int64
	var over atomic.Bool
	var flood sync.WaitGroup
	for i := range 400 {
		flood.Go(func() {
			for c := once(p.servers[i%2], flooder); !over.Load(); {
				_, err := c.Call(t.Context(), client.NewID(), endless)
				if refusal, ok := errors.AsType[*contracts.Error](err); ok && refusal.Code == contracts.Overloaded &&
					refusal.RetryAfter > 0 {
					refused.Add(1)
					time.Sleep(refusal.RetryAfter) // as a client is asked to
				} else if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	defer flood.Wait()
	defer over.Store(true)
	sandboxtest.Eventually(
		t, "the flood has all that it can get",
		func() bool { return refused.Load() > 0 && len(marker.Processes()) == 6 },
	)
	for i := range 30 {
		if _, err := succeeds(t, once(p.servers[i%2], p.Token)); err != nil {
			t.Error(err)
		}
	}
	t.Logf("the flood was refused %d times", refused.Load())
}

func TestSpreadDrainAndRetire(t *testing.T) {
	p := startPair(t, "")
	spread := func() map[string]int {
		counts := map[string]int{}
		for range 6 {
			counts[must(succeeds(t, p.a)).Executor]++
		}
		return counts
	}
	state := func(state contracts.ExecutorState) error {
		_, err := p.a.SetExecutorState(t.Context(), "one", contracts.ExecutorStateRequest{State: state})
		return err
	}
	if counts := spread(); counts["one"] == 0 || counts["two"] == 0 {
		t.Errorf("the calls went to %v", counts)
	}
	p.Qilbee(p.servers[0], "", "executor", "drain", "two")
	marker, request := holdCall(t, p.a, "held")
	p.Qilbee(p.servers[0], "", "executor", "resume", "two")

	active := state(contracts.ExecutorRetired)
	must(0, state(contracts.ExecutorDraining))
	if busy := state(
		contracts.ExecutorRetired,
	); !errors.Is(active, contracts.ExecutorInUse) || !errors.Is(busy, contracts.ExecutorInUse) ||
		spread()["one"] > 0 {
		t.Errorf("retiring gave %v and %v, or a draining executor got a call", active, busy)
	}
	// The other server may not have heard of the drain yet. Nothing that it sends may be stranded.
	for i := range 8 {
		must(p.b.Call(t.Context(), fmt.Sprint("racing-", i), running("", 0)))
	}
	sandboxtest.Eventually(
		t, "only its call is in the way",
		func() bool { return strings.Contains(fmt.Sprint(state(contracts.ExecutorRetired)), "holds calls") },
	)
	marker.Lower()
	sandboxtest.Eventually(t, "it can be retired", func() bool { return state(contracts.ExecutorRetired) == nil })
	p.expectOnce(t, must(p.a.Call(t.Context(), "held", request)), contracts.StateSucceeded)
	for i := range 8 {
		p.expectOnce(t, must(p.a.Status(t.Context(), fmt.Sprint("racing-", i), long)), contracts.StateSucceeded)
	}
	if list := p.Qilbee(p.servers[1], "", "executor", "list"); state(contracts.ExecutorActive) == nil ||
		!regexp.MustCompile(`one +retired .*\ntwo +active .* healthy`).MatchString(list) {
		t.Errorf("it came back, or the list is:\n%s", list)
	}
	for _, action := range []string{"key.bootstrap", "executor.register", "executor.drain", "executor.resume", "executor.retire", "profile.create", "tool.publish"} {
		if !strings.Contains(p.Qilbee(p.servers[1], "", "audit"), action) {
			t.Errorf("the audit log lacks %s", action)
		}
	}
}
