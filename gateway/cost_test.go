package gateway_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

// countingStore counts the reads of each record.
type countingStore struct {
	storage.Store
	mu    sync.Mutex
	reads map[storage.Key]int
}

func (s *countingStore) Get(ctx context.Context, key storage.Key) (storage.Record, error) {
	s.mu.Lock()
	s.reads[key]++
	s.mu.Unlock()
	return s.Store.Get(ctx, key)
}

// readsOf counts the reads of any kind of record whose ID has a prefix.
func (s *countingStore) readsOf(prefix string) (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, count := range s.reads {
		if strings.HasPrefix(key.ID, prefix) {
			total += count
		}
	}
	return total
}

// onlyGateway starts a second server, which has no background work, and calls a tool there once.
func (r *rig) onlyGateway(limits quota.Limits, warm contracts.CallRequest) (*client.Client, *countingStore) {
	store, config := &countingStore{Store: r.store, reads: map[storage.Key]int{}}, r.Config
	config.Store, config.Limits, config.Roles = store, limits, []refserver.Role{refserver.RoleGateway}
	server := qilbeetest.StartWithoutExecutor(r.T, config)
	sandboxtest.Eventually(r, "the gateway is ready", func() bool { return ready(server) })
	c := must(client.New(client.Config{URL: server.URL, Token: server.Token, Patience: 1}))
	r.expectState(r.receipt(c.Call(r.Context(), "warm", warm)), contracts.StateSucceeded)
	return c, store
}

// A call that takes over 200 ms reads its record, so load may spoil some tries.
func TestAQuickCallReadsNoneOfItsRecords(t *testing.T) {
	r := newRig(t)
	c, store := r.onlyGateway(quota.Limits{}, echoing("0"))
	sandboxtest.Eventually(t, "a call reads none", func() bool {
		id := client.NewID()
		r.expectState(r.receipt(c.Call(t.Context(), id, echoing("1"))), contracts.StateSucceeded)
		return store.readsOf(id) == 0
	})
}

func TestReplaysDoNotCountAgainstTheRate(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		c, _ := r.onlyGateway(quota.Limits{Rate: 1e-6, Burst: 2}, echoing("0"))
		replay := func() {
			r.Helper()
			r.expectState(r.receipt(c.Call(r.Context(), "warm", echoing("0"))), contracts.StateSucceeded)
			_, err := c.Call(r.Context(), "warm", echoing("1"))
			r.expectRefusal(err, contracts.IdempotencyConflict, "another input")
		}
		replay()
		replay()
		r.expectState(r.receipt(c.Call(r.Context(), "last", echoing("1"))), contracts.StateSucceeded)
		_, err := c.Call(r.Context(), "over", echoing("2"))
		r.expectRefusal(err, contracts.Overloaded, "calls a second")
		replay()
		r.expectDispatches("warm", 1)
		r.expectUnused("over")
	})
}

// The first gateway has the parent's record in memory, and it is the commit that must find the change.
func TestNoChildStartsAfterAChangeAtAnotherGateway(t *testing.T) {
	r := newRig(t)
	r.shipParent("parent", "script")
	marker := sandboxtest.NewMarker()
	code := fmt.Sprintf("call('script')\n%s.wait()\n%s", marker.Raise(), catching("script", ""))
	r.call("parent", parentRunning("parent", code, 0))
	sandboxtest.Eventually(t, "the first child has answered", marker.Raised)
	revoke := contracts.RevokeRequest{Artifact: string(r.line("parent")[1].ArtifactDigest), Reason: "unsafe"}
	must(r.replica().Client.Revoke(t.Context(), "script", revoke))
	marker.Lower()
	if got := r.status("parent", long); len(got.Children) != 1 || !strings.Contains(string(got.Output), "revoked") {
		t.Errorf("I10: the parent has the children %v, and gave %s", got.Children, got.Output)
	}
}

func TestALargeValueIsTheSameInEveryReceipt(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		rows := strings.Repeat(` {"z": 1.0, "a": "\u0041\u0000é"},`+"\n", 5000)
		first := r.call("large", echoing("["+rows+"null]"))
		if want := "[" + strings.Repeat(`{"z":1.0,"a":"A\u0000é"},`, 5000) + "null]"; string(first.Output) != want {
			r.Errorf("the output is %.80s", first.Output)
		}
		if !cmp.Equal(first, r.status("large", 0)) || !cmp.Equal(first, r.call("large", echoing("["+rows+"null]"))) {
			r.Error("a receipt that was read back differs")
		}
	})
}
