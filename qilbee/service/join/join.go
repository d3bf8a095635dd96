// Package join lets an executor register itself, by a token that says which pod it runs in. The token is
// good for nothing else. Leaving needs none: package placement records it when it finds the executor stopping.
package join

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/executorstore"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/storage"
)

const (
	probeTimeout  = 10 * time.Second
	maxCredential = 1024
	maxRetention  = 100 * 365 * 24 * time.Hour
)

// Service admits executors. With the zero Config it admits none.
type Service struct {
	Config
	Gate      access.Gate
	Secrets   storage.Secrets
	Connect   executor.Connector
	Executors *placement.Service
}

// Join registers the executor that answers at the caller's pod, under a name that comes from its signing key.
// A repeat that changes nothing writes nothing. It never undoes an operator's drain or retirement, and never
// changes which database an executor serves.
func (s Service) Join(
	ctx context.Context, caller Caller, request contracts.JoinRequest,
) (contracts.ExecutorStatus, error) {
	if err := check(caller, request); err != nil {
		return contracts.ExecutorStatus{}, err
	}
	j := joining{
		Service: s, records: executorstore.Store{Store: s.Gate.Store}, request: request,
		pod: caller.pod, url: strings.ReplaceAll(s.URL, podField, caller.pod),
		permit: access.Permit{
			In: contracts.Namespace{Tenant: access.OperatorTenant}, Caller: caller.Principal(), Action: "executor.join",
		},
	}
	err := storage.Transact(ctx, s.Gate.Store, func(tx *storage.Tx) error { return j.stage(ctx, tx) })
	if err != nil {
		return contracts.ExecutorStatus{}, err
	}
	return s.Executors.ProbeNow(ctx, request.ExecutorName())
}

func check(caller Caller, request contracts.JoinRequest) error {
	switch {
	case caller.pod == "":
		return contracts.Unauthenticated.Errorf("joining needs a pod's token")
	case request.Credential == "" || len(request.Credential) > maxCredential:
		return contracts.InvalidRequest.Errorf("a credential has 1 to %d bytes", maxCredential)
	case request.RetentionMS <= 0 || request.RetentionMS > maxRetention.Milliseconds():
		return contracts.InvalidRequest.Errorf("retention_ms must be positive, and at most 100 years")
	}
	return request.CheckSignature(caller.token)
}

// joining is one request that has been checked.
type joining struct {
	Service
	records  executorstore.Store
	permit   access.Permit
	request  contracts.JoinRequest
	pod, url string
}

func (j joining) stage(ctx context.Context, tx *storage.Tx) error {
	name := j.request.ExecutorName()
	row, err := j.records.ForKey(ctx, name, j.request.PublicKey)
	switch record := row.Value; {
	case record.State == contracts.ExecutorRetired:
		return j.Gate.Refuse(ctx, j.permit, "executor %s is retired for good: give this pod a new volume", name)
	case err != nil:
		return err
	case row.Exists() && record.Pod != j.pod && !record.Collected && record.State != contracts.ExecutorDraining:
		const format = "executor %s has this signing key at %s: if its volume was cloned, give this pod a new one; " +
			"if it was moved, drain the executor until this pod has joined"
		return j.Gate.Refuse(ctx, j.permit, format, name, record.URL)
	}
	// After the read, so that the commit fails if the executor leaves meanwhile.
	info, err := j.probe(ctx)
	if err != nil {
		return err
	}
	stored, err := j.Secrets.Get(ctx, executorstore.CredentialName(name))
	if err != nil && !errors.Is(err, storage.ErrNotFound) {
		return contracts.Unavailable.Retryf("the executor's credential cannot be read")
	}
	if stored == j.request.Credential && j.isCurrent(row.Value.Executor, info) {
		return nil
	}

	others, err := j.records.All(ctx)
	if err != nil {
		return err
	}
	if !row.Exists() {
		if err := j.admitNew(ctx, storage.Undamaged(others)); err != nil {
			return err
		}
		if row.Value.Database, err = j.Executors.ServedDatabase(ctx); err != nil {
			return err
		}
	}
	row.Value.Register(j.url, info, tx.Now)
	row.Value.Pod, row.Value.RetentionMS = j.pod, j.request.RetentionMS
	detail := map[string]string{"url": j.url, "public_key": info.PublicKey, "runtime": string(info.Runtime.Digest)}
	if replaced := j.stageReplaced(tx, storage.Undamaged(others)); len(replaced) > 0 {
		detail["replaces"] = strings.Join(replaced, ",")
	}
	j.permit.Audit(tx, name, detail)
	if err := j.records.Stage(ctx, tx, row); err != nil || stored == j.request.Credential {
		return err
	}
	return executorstore.PutCredential(ctx, j.Secrets, name, j.request.Credential)
}

// probe checks that the executor with this key and credential is the one at the pod's address.
func (j joining) probe(ctx context.Context) (executor.Info, error) {
	client, err := j.Connect(j.url, j.request.Credential)
	if err != nil {
		return executor.Info{}, err
	}
	info, err := executor.Identify(ctx, client, j.request.PublicKey, probeTimeout)
	if err == nil && info.Capacity == 0 {
		err = errors.New("it is shutting down")
	}
	if err != nil {
		return info, contracts.ReferenceMismatch.Errorf("the executor at %s failed its probe: %v", j.url, err)
	}
	return info, nil
}

// isCurrent lets a second runtime be missing, since an executor leaves one out for as long as it is broken.
func (j joining) isCurrent(record contracts.Executor, info executor.Info) bool {
	isNew := func(runtime contracts.Runtime) bool { return !record.Offers(runtime) }
	return !record.HasLeft() && record.Pod == j.pod && record.URL == j.url && record.Runtime == info.Runtime &&
		record.RetentionMS == j.request.RetentionMS && !slices.ContainsFunc(info.OtherRuntimes, isNew)
}

func (j joining) admitNew(ctx context.Context, others []storage.Row[executorstore.Record]) error {
	joined := 0
	for _, other := range others {
		switch record := other.Value; {
		case record.Name == j.request.ExecutorName(): // a racing join, with which this one's commit will conflict
		case record.PublicKey == j.request.PublicKey:
			return j.Gate.Refuse(ctx, j.permit, "an operator registered this signing key as executor %s", record.Name)
		case record.Pod != "" && record.State != contracts.ExecutorRetired:
			joined++
		}
	}
	if joined >= contracts.MaxJoinedExecutors {
		return contracts.LimitExceeded.Errorf(
			"%d executors have joined, which is the limit: retire some that have left", contracts.MaxJoinedExecutors,
		)
	}
	return nil
}

// stageReplaced marks as left the executors that this pod had before, on other journals, and names them.
func (j joining) stageReplaced(tx *storage.Tx, others []storage.Row[executorstore.Record]) (names []string) {
	for _, other := range others {
		record := &other.Value
		if record.Pod == j.pod && record.PublicKey != j.request.PublicKey && !record.HasLeft() &&
			record.State != contracts.ExecutorRetired {
			record.LeftAt = tx.Now
			other.Put(tx)
			names = append(names, record.Name)
		}
	}
	return names
}
