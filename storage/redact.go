package storage

import (
	"cmp"
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// redactions marks digested content that was erased in part. Under the content's kind, a
// slash and its ID, it has the digest of what each erasure left, so that damage still shows (S4).
const redactions Table[[]digest.Digest] = "redaction"

// Redact stages a row of digested content from which something has been erased, with the mark that says so.
func (r Row[T]) Redact(ctx context.Context, store Store, tx *Tx) error {
	mark, errMark := redactionOf(ctx, store, r.Key)
	remains, err := digest.Of(r.Value)
	mark.Value = append(mark.Value, remains)
	mark.Put(tx)
	r.Put(tx)
	tx.Scrub()
	return cmp.Or(errMark, err)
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
	return redactions.Get(ctx, store, contracts.Namespace{Tenant: key.Tenant, Scope: key.Scope}, key.Kind+"/"+key.ID)
}
