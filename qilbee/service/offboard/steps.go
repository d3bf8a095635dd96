package offboard

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/qilbee/service/toolsecret"
	"github.com/qilbee-tools/platform/storage"
)

const (
	perPage = 100
	// fileHolds is package files's kind of record.
	fileHolds = "file_hold"

	errOpenCalls waitFor = "calls that are being cancelled"
)

// pass is one server's run through the steps of a deletion.
type pass struct {
	Service
	store     storage.Store
	tenant    string
	unreached []string
}

type step struct {
	name string
	take func(context.Context) error
}

// stepsFrom returns a step and those after it. The steps that rest on other systems come last, and so hold up least.
func (p *pass) stepsFrom(name string) []step {
	steps := []step{
		{"open calls", p.closeCalls},
		{"calls", p.eraseCalls},
		{"usage", p.countUsage},
		{"records", p.blankRecords},
		{"executors", p.askExecutors},
		{"files", p.releaseFiles},
		{"secrets", p.destroySecrets},
		{"removals", p.awaitRemovals},
	}
	return steps[max(0, slices.IndexFunc(steps, func(s step) bool { return s.name == name })):]
}

// closeCalls cancels each open call, and abandons it unless its executor settles it or says that it is running.
func (p *pass) closeCalls(ctx context.Context) error {
	closer := access.Operator(subject)
	closer.Tenant, closer.Operator = p.tenant, false
	var open error
	err := p.eachScope(ctx, p.tenant, func(in contracts.Namespace) error {
		query := storage.Query{Index: storage.ByRank, Tenant: in.Tenant, Scope: in.Scope, Limit: perPage}
		for {
			rows, err := callstore.Invocations.Salvage(ctx, p.store, query)
			for _, call := range storage.Undamaged(rows) {
				switch err := p.closeCall(ctx, closer, in, call.Key.ID); {
				case errors.Is(err, contracts.StillOpen):
					open = errOpenCalls
				case err != nil && !storage.IsDamage(err):
					return err
				}
			}
			if len(rows) < query.Limit {
				return err
			}
			query.After = rows[len(rows)-1].Rank
		}
	})
	if err != nil {
		return err
	}
	return open
}

func (p *pass) closeCall(ctx context.Context, closer contracts.Principal, in contracts.Namespace, id string) error {
	if err := p.Gateway.Stop(ctx, in, id); err != nil {
		return err
	}
	request := contracts.ResolveRequest{Reason: "its tenant was deleted"}
	receipt, err := p.Gateway.Resolve(ctx, closer, in.Scope, id, request)
	if err == nil && !receipt.State.Final() {
		return contracts.StillOpen.Errorf("call %s is %s", id, receipt.State)
	}
	return err
}

// eraseCalls marks each call as erased, so that no late result is stored. Its payloads go with the other records.
func (p *pass) eraseCalls(ctx context.Context) error {
	return p.walk(ctx, string(callstore.Invocations), func(tx *storage.Tx, records []storage.Record) error {
		for _, record := range records {
			call, damage := callstore.Invocations.Decode(p.store, record)
			if damage != nil {
				continue
			}
			step, stillOpen := invocation.Apply(call.Value, invocation.Erase{}, tx.Now)
			if stillOpen != nil { // it was being reserved when the others were closed
				if err := p.closeCalls(ctx); err != nil {
					return err
				}
				return errOpenCalls
			}
			if step.Changed {
				callstore.Stage(tx, call, step)
			}
		}
		return nil
	})
}

// countUsage comes before the developments are blanked, since only they have their tokens.
func (p *pass) countUsage(ctx context.Context) error {
	return meter.Service{Gate: p.Gate}.CatchUp(ctx, p.tenant)
}

// askExecutors does not wait for one that is away.
func (p *pass) askExecutors(ctx context.Context) error {
	names, err := p.Executors.InService(ctx)
	if err != nil {
		return err
	}
	p.unreached = slices.DeleteFunc(names, func(name string) bool { return p.askExecutor(ctx, name) == nil })
	return ctx.Err()
}

func (p *pass) askExecutor(ctx context.Context, name string) (err error) {
	for after := ""; ; {
		if after, err = p.Gateway.Collect(ctx, name, after); err != nil {
			return err
		}
		if after == "" {
			break
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client, err := p.Executors.Client(ctx, name)
	if err != nil {
		return err
	}
	return client.Acknowledge(ctx, executor.Acknowledgement{Operations: []string{}, DeletedTenant: p.tenant})
}

// releaseFiles ends every hold. Package files then removes the bytes, from the database or the bucket.
func (p *pass) releaseFiles(ctx context.Context) error {
	keepsNone := func(string) (bool, error) { return false, nil }
	err := p.eachScope(ctx, p.tenant, func(in contracts.Namespace) error {
		for after := ""; ; {
			var next string
			err := storage.Transact(ctx, p.store, func(tx *storage.Tx) (err error) {
				next, _, err = files.Holds{Store: p.store, In: in}.ReleaseAll(ctx, tx, after, keepsNone)
				return err
			})
			if err != nil || next == "" {
				return err
			}
			after = next
		}
	})
	if err != nil {
		return err
	}
	// That leaves the data files, whose holds have the IDs tool/NAME/DIGEST.
	return p.walk(ctx, fileHolds, func(tx *storage.Tx, records []storage.Record) error {
		released := map[[2]string]bool{}
		for _, hold := range records {
			rest, ofTool := strings.CutPrefix(hold.ID, "tool/")
			tool, _, _ := strings.Cut(rest, "/")
			if !ofTool || released[[2]string{hold.Scope, tool}] {
				continue
			}
			released[[2]string{hold.Scope, tool}] = true
			holds := files.Holds{Store: p.store, In: contracts.Namespace{Tenant: p.tenant, Scope: hold.Scope}}
			if _, err := holds.Release(ctx, tx, files.ToolHolder(tool), tx.Now); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *pass) awaitRemovals(ctx context.Context) error {
	return p.eachScope(ctx, p.tenant, func(in contracts.Namespace) error {
		const afterEveryRank = "~"
		removing, err := files.Holds{Store: p.store, In: in}.Removing(ctx, afterEveryRank)
		if removing {
			return waitFor("the removal of files")
		}
		return err
	})
}

// destroySecrets finds them by the keys of their records, which blanking leaves.
func (p *pass) destroySecrets(ctx context.Context) error {
	return p.walk(ctx, toolsecret.Kind, func(_ *storage.Tx, records []storage.Record) error {
		for _, secret := range records {
			in := contracts.Namespace{Tenant: p.tenant, Scope: secret.Scope}
			if err := p.Secrets.Destroy(ctx, in, secret.ID); err != nil {
				return err
			}
		}
		return nil
	})
}
