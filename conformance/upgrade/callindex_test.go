package upgrade_test

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

// callIndex fills the first block of the index with entries that add nothing, which is quicker than making calls.
func (s scene) callIndex(store storage.Store) {
	const blockSize = 256
	in := contracts.Namespace{Tenant: access.OperatorTenant, Scope: contracts.DefaultScope}
	must(0, storage.Transact(s.ctx, store, func(tx *storage.Tx) error {
		for range blockSize {
			feed.Schedule(tx, in, feed.Entry{Adds: contracts.UsageTotal{Tool: "divide", Caller: "admin"}}, tx.Now)
		}
		return nil
	}))
	rows := storage.Query{Kind: "call_index", Tenant: in.Tenant, Scope: in.Scope, Limit: 1}
	sandboxtest.Eventually(s.t, "a block is indexed", func() bool { return len(must(store.Scan(s.ctx, rows))) > 0 })
}
