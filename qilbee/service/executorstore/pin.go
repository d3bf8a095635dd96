package executorstore

import (
	"cmp"
	"context"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/storage"
)

// ForKey reads the record, or makes one, under which a signing key may be registered. A pinned key is never replaced.
func (s Store) ForKey(ctx context.Context, name, publicKey string) (storage.Row[Record], error) {
	row, err := Records.Get(ctx, s.Store, everywhere, name)
	switch {
	case err != nil || !row.Exists():
		row.Value.Name, row.Value.PublicKey = name, publicKey
	case row.Value.State == contracts.ExecutorRetired:
		err = contracts.IdempotencyConflict.Errorf("executor %s is retired: register this one under a new name", name)
	case row.Value.PublicKey != publicKey:
		err = contracts.IdempotencyConflict.Errorf(
			"executor %s is pinned to another signing key: register this one under a new name", name,
		)
	}
	return row, err
}

// Register says where an executor has just answered, and with which runtimes. It keeps the state that an operator set.
func (r *Record) Register(url string, info executor.Info, now time.Time) {
	r.URL, r.Runtime, r.OtherRuntimes, r.RegisteredAt = url, info.Runtime, info.OtherRuntimes, now
	r.State, r.StateSince = cmp.Or(r.State, contracts.ExecutorActive), cmp.Or(r.StateSince, now)
	r.LeftAt, r.Collected = time.Time{}, false
}

// PutCredential must come before the record's commit, so that a server which sees the record finds the credential.
func PutCredential(ctx context.Context, secrets storage.Secrets, name, credential string) error {
	if err := secrets.Put(ctx, CredentialName(name), credential); err != nil {
		return contracts.Unavailable.Errorf("the credential could not be stored: %v", err)
	}
	return nil
}

// DestroyCredential blanks an executor's credential, and its older versions.
func DestroyCredential(ctx context.Context, secrets storage.Secrets, name string) error {
	if err := secrets.Put(ctx, CredentialName(name), ""); err != nil {
		return err
	}
	return storage.DestroyOlderVersions(ctx, secrets, CredentialName(name))
}
