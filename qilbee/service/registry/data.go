package registry

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/service/files"
	"github.com/qilbee-tools/platform/storage"
)

// chooseData keeps the base's data files for a push that declares some and gives none, as an agent's must.
func (p *Push) chooseData(ctx context.Context) error {
	push := &p.draft.Push
	if push.Files = p.givenData; len(push.Files) == 0 && len(p.declared.Files) > 0 {
		if push.Files = p.base.Files; len(push.Files) == 0 {
			return contracts.InvalidSource.Errorf("the source declares data files, and neither the push nor a " +
				"release that it inherits from has any: ship it with the qilbee command, from their folder")
		}
	}
	if err := artifact.CheckDataPaths(p.tool, *push); err != nil || p.origin.Candidate {
		return err
	}
	return p.Files.In(p.permit.In).Check(ctx, files.ReaderOf(p.permit.Caller.Grant), push.Files.List())
}

// StageData gives the push's data files to its tool. A candidate has only its parent's, which the tool holds.
func (p *Push) StageData(ctx context.Context, tx *storage.Tx) error {
	if p.origin.Candidate {
		return nil
	}
	reader := files.ReaderOf(p.permit.Caller.Grant)
	return p.Files.In(p.permit.In).Stage(ctx, tx, reader, files.ToolHolder(p.tool), p.draft.Push.Files.List())
}
