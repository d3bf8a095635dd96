package fleet

import (
	"cmp"
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/storage"
)

const (
	executors storage.Table[contracts.Executor] = "executor"

	// Collections has a job for each executor, named after it: to fetch the
	// results that it still keeps, and acknowledge them.
	Collections storage.Table[struct{}] = "collection"
)

func credentialName(executor string) string { return "executors/" + executor }

// Register probes an executor, and pins its signing key and runtime. Registering
// it again may change anything but the key.
func (f *Fleet) Register(ctx context.Context, caller contracts.Principal, name string, request contracts.ExecutorRequest) (contracts.Executor, error) {
	var none contracts.Executor
	permit, err := f.gate.AsOperator(ctx, caller, "executor.register", contracts.CanExecutorAdmin)
	if err := cmp.Or(err, contracts.CheckName("executor", name)); err != nil {
		return none, err
	}
	client, err := f.connect(request.URL, request.Credential)
	if err != nil {
		return none, err
	}
	info, err := ask(ctx, client, request.PublicKey)
	if err != nil {
		return none, contracts.ReferenceMismatch.Errorf("executor %s failed its probe: %v", name, err)
	}

	var row storage.Row[contracts.Executor]
	err = storage.Transact(ctx, f.store, func(tx *storage.Tx) (err error) {
		switch row, err = executors.Get(ctx, f.store, everywhere, name); {
		case err != nil:
			return err
		case !row.Exists():
			job := Collections.New(everywhere, name, struct{}{})
			job.Due = tx.Now
			job.Put(tx)
		case row.Value.PublicKey != request.PublicKey:
			return contracts.IdempotencyConflict.Errorf("executor %s is pinned to another signing key: register this one under a new name", name)
		}
		row.Value = contracts.Executor{Name: name, URL: request.URL, PublicKey: request.PublicKey, Runtime: info.Runtime, RegisteredAt: tx.Now}
		row.Put(tx)
		permit.Audit(tx, name, map[string]string{"url": request.URL, "public_key": request.PublicKey, "runtime": string(info.Runtime.Digest)})
		return f.secrets.Put(ctx, credentialName(name), request.Credential)
	})
	if err != nil {
		return none, err
	}
	f.probe(ctx, row.Value)
	return row.Value, nil
}

// Executors lists the registered executors.
func (f *Fleet) Executors(ctx context.Context, caller contracts.Principal, page contracts.PageRequest) (contracts.Page[contracts.Executor], error) {
	if _, err := f.gate.AsOperator(ctx, caller, "executor.list", contracts.CanExecutorAdmin); err != nil {
		return contracts.Page[contracts.Executor]{}, err
	}
	return executors.Page(ctx, f.store, storage.Query{}, page)
}
