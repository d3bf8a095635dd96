package toolstore

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// Procedures gives the name of each revision that is a procedure, by its digest.
const Procedures storage.Table[string] = "procedure"

// Procedure finds a procedure's revision by its digest alone, and refuses one that was revoked.
func (c Catalog) Procedure(
	ctx context.Context, in contracts.Namespace, revision digest.Digest,
) (contracts.Artifact, error) {
	name, err := Procedures.Find(ctx, c.Store, in, revision.Hex())
	if err != nil {
		return contracts.Artifact{}, err
	}
	tool, found, err := c.Revision(ctx, in, name.Value, string(revision))
	if err != nil {
		return found, err
	}
	return found, release.CheckUsable(tool.Value, revision)
}

// CheckKind keeps one name from being both a tool and a procedure.
func (c Catalog) CheckKind(ctx context.Context, tool contracts.Tool, pushed contracts.Artifact) error {
	// The first artifact that can be read has the kind of all.
	for query := (storage.Query{Tenant: pushed.Tenant, Scope: pushed.Scope, Prefix: tool.Name + "/", Limit: 1}); ; {
		rows, err := Artifacts.Salvage(ctx, c.Store, query)
		switch {
		case err != nil || len(rows) == 0:
			return err
		case rows[0].Damage != nil, artifact.CheckNotDryRunCopy(rows[0].Value) != nil:
			query.After = rows[0].Key.ID
		case rows[0].Value.Kind != pushed.Kind:
			return contracts.ReferenceMismatch.Errorf(
				"%s is a %s: choose another name for this %s", tool.Name, rows[0].Value.Kind, pushed.Kind,
			)
		default:
			return nil
		}
	}
}
