package storage

import (
	"context"
	"errors"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Redactions marks digested content that was erased in part. Under the content's kind, a
// slash and its ID, it has the digest of what each erasure left, so that damage still shows (S4).
const Redactions Table[[]digest.Digest] = "redaction"

// Redact stages what an erasure leaves of content that has the digest want, with the
// mark that says so. Content that was damaged already gets no mark, and stays damaged.
func (r Row[T]) Redact(ctx context.Context, store Store, tx *Tx, want digest.Digest, remains T) error {
	err := VerifyRemains(ctx, store, r.Key, r.Value, want)
	r.Value = remains
	r.Put(tx)
	tx.Scrub()
	if errors.Is(err, ErrCorrupt) {
		return nil
	}
	if err != nil {
		return err
	}
	mark, err := redactionOf(ctx, store, r.Key)
	if err != nil {
		return err
	}
	sum, err := digest.Of(remains)
	mark.Value = append(mark.Value, sum)
	mark.Put(tx)
	return err
}

// VerifyRemains is Verify for content that may have been redacted.
func VerifyRemains(ctx context.Context, store Store, key Key, content any, want digest.Digest) error {
	damage := Verify(key, content, want)
	if damage == nil {
		return nil
	}
	mark, err := redactionOf(ctx, store, key)
	if remains, _ := digest.Of(content); err != nil || slices.Contains(mark.Value, remains) {
		return err
	}
	return damage
}

func redactionOf(ctx context.Context, store Store, key Key) (Row[[]digest.Digest], error) {
	return Redactions.read(ctx, store, contracts.Namespace{Tenant: key.Tenant, Scope: key.Scope}, key.Kind+"/"+key.ID)
}
