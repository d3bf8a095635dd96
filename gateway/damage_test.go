package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

// stop ends the rig's server at once, as a crash would.
func (r *rig) stop() {
	expired, cancel := context.WithCancel(r.Context())
	cancel()
	r.Platform.Shutdown(expired)
}

// start gives the rig a new server on a store, and returns its metrics.
func (r *rig) start(store storage.Store) *prometheus.Registry {
	config, metrics := r.Config, prometheus.NewRegistry()
	config.Store, config.Metrics = store, metrics
	r.Server = qilbeetest.StartWithoutExecutor(r.T, config)
	return metrics
}

func gauge(metrics *prometheus.Registry, name string) float64 {
	for _, family := range must(metrics.Gather()) {
		if family.GetName() == name {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	return -1
}

// overwrite edits the record under a key, or with no ID, the last of its kind there.
func (r *rig) overwrite(key storage.Key, edit func([]byte) []byte) {
	record := storage.Record{Key: key}
	query := storage.Query{
		Kind:    key.Kind,
		Tenant:  key.Tenant,
		Scope:   key.Scope,
		Prefix:  key.ID,
		Reverse: true,
		Limit:   1,
	}
	if found := must(r.store.Scan(r.Context(), query)); len(found) > 0 {
		record = found[0]
	}
	record.Value = edit(record.Value)
	if key.Kind == "usage_entry" {
		record.Due = must(r.store.Now(r.Context()))
	}
	must(0, r.store.Commit(r.Context(), storage.Change{Writes: []storage.Record{record}}))
}

func TestOneDamagedRecordStopsNothingElse(t *testing.T) {
	t.Parallel()
	garbage := func([]byte) []byte { return []byte("\x00garbage") }
	empty := func([]byte) []byte { return []byte("{}") }
	replace := func(old, changed string) func([]byte) []byte {
		return func(value []byte) []byte { return bytes.Replace(value, []byte(old), []byte(changed), 1) }
	}
	inScope := func(kind, id string) storage.Key {
		return storage.Key{Kind: kind, Tenant: "operator", Scope: "default", ID: id}
	}
	for name, test := range map[string]struct {
		key  storage.Key
		edit func([]byte) []byte
	}{
		"a receipt":                 {inScope("invocation", "victim"), garbage},
		"an emptied receipt":        {inScope("invocation", "victim"), empty},
		"a receipt's epoch":         {inScope("invocation", "victim"), replace(`"epoch":"`, `"epoch":"x`)},
		"a receipt's dispatch time": {inScope("invocation", "victim"), replace(`"dispatch_by":"2`, `"dispatch_by":"3`)},
		"a retired executor":        {storage.Key{Kind: "executor", ID: "retired"}, garbage},
		"an emptied executor":       {storage.Key{Kind: "executor", ID: "retired"}, empty},
		"a mark":                    {storage.Key{Kind: "executor_mark"}, garbage},
		"the last restore":          {storage.Key{Kind: "restore", ID: "latest"}, garbage},
		"the retired profiles":      {storage.Key{Kind: "profile_succession", ID: "all"}, garbage},
		"a usage entry":             {inScope("usage_entry", ""), garbage},
		"a usage total":             {inScope("usage_total", "visible/script/admin"), garbage},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if test.key.Kind == "executor_mark" {
				r.awaitMark()
			}
			r.stopCollection()
			r.call("victim", echoing("1"))
			r.stop()
			r.overwrite(test.key, test.edit)
			r.intercept(nil, "unacknowledged")
			metrics := r.start(r.store)

			other := r.Connect(t, must(r.Client.CreateTenant(t.Context(), "other")).Token, "")
			r.expectState(r.call("mine", echoing("2")), contracts.StateSucceeded)
			qilbeetest.Ship(t, other, "script", script, `{"input": {}, "expected": null}`)
			r.expectState(r.receipt(other.Call(t.Context(), "theirs", echoing("3"))), contracts.StateSucceeded)
			sandboxtest.Eventually(t, "the other tenant's usage is counted", func() bool {
				return slices.ContainsFunc(
					must(client.Collect(other.Usage(t.Context()))),
					func(u contracts.UsageTotal) bool { return u.Caller == "admin" },
				)
			})
			sandboxtest.Eventually(
				t, "a metric says so", func() bool { return gauge(metrics, "qilbee_damaged_records") == 1 },
			)
			must(client.Collect(r.Client.Executors(t.Context())))

			// Its ID stays used, and the retry is never told that nothing ran.
			if _, err := r.impatient().Call(t.Context(), "victim", echoing("1")); err != nil &&
				!errors.Is(err, contracts.OutcomeUnknown) {
				t.Errorf("a retry gave %v", err)
			}
			r.expectDispatches("victim", 1)
			must(r.Platform.Restore(
				t.Context(),
				refserver.RestoreRequest{Declared: true, Acknowledge: true, Without: damagedExecutors(test.key)},
			))
		})
	}
}

func damagedExecutors(key storage.Key) []string {
	if key.Kind == "executor" {
		return []string{key.ID}
	}
	return nil
}

// awaitMark waits until the executor has had an acknowledgement.
func (r *rig) awaitMark() {
	sandboxtest.Eventually(r, "there is a mark", func() bool {
		return len(must(r.store.Scan(r.Context(), storage.Query{Kind: "executor_mark", Limit: 1}))) > 0
	})
}

func TestADamagedMarkDoesNotHideARestore(t *testing.T) {
	r, db := newRestorable(t)
	r.awaitMark()
	backup := db.backup()
	r.call("lost", echoing("1"))
	r.awaitAcknowledgement("lost")
	r.stop()
	db.restore(backup)
	r.overwrite(storage.Key{Kind: "executor_mark"}, func([]byte) []byte { return []byte("garbage") })
	r.start(r.store)
	if recovery := r.recoverCalls(); recovery.Calls != 1 {
		t.Errorf("the recovery is %+v", recovery)
	}
}
