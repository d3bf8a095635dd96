package toolstore

import (
	"context"
	"math"
	"path"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
)

// CounterpartLinks links an artifact and its move, both ways. An ID is the tool's name and the two digests.
const CounterpartLinks storage.Table[digest.Digest] = "artifact_counterpart"

// Counterparts returns an artifact, and then every other that moves have made of the same revision, or made it from.
func (c Catalog) Counterparts(
	ctx context.Context, in contracts.Namespace, tool string, code digest.Digest,
) ([]digest.Digest, error) {
	found := []digest.Digest{code}
	for i := 0; i < len(found); i++ {
		prefix := tool + "/" + found[i].Hex() + "/"
		query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: prefix, Limit: math.MaxInt32}
		rows, err := CounterpartLinks.Salvage(ctx, c.Store, query)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			// From the key, so that a damaged link keeps no counterpart from being revoked.
			if other := digest.Digest(digest.Prefix + path.Base(row.Key.ID)); !slices.Contains(found, other) {
				found = append(found, other)
			}
		}
	}
	return found, nil
}

// StageCounterparts links an artifact and the one that a move made of it.
func (c Catalog) StageCounterparts(ctx context.Context, tx *storage.Tx, from, moved contracts.Artifact) error {
	link := func(a, b digest.Digest) error {
		return CounterpartLinks.Keep(ctx, c.Store, tx, from.Namespace, from.Tool+"/"+a.Hex()+"/"+b.Hex(), b)
	}
	if err := link(from.Digest, moved.Digest); err != nil {
		return err
	}
	return link(moved.Digest, from.Digest)
}
