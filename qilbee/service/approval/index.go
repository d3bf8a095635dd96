package approval

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/release"
	"github.com/qilbee-tools/platform/storage"
)

// proposals has an entry for each decision that needs approval. Its ID is the tool, the baseline release, the
// proposer and the position, and all that matters is in that. Every entry that waits has its position as its rank.
// Others may have too, until a release or a reader takes it away.
const proposals storage.Table[struct{}] = "proposal"

type proposal = storage.Row[struct{}]

// maxProposers is how many proposers' revisions of one tool its own list shows.
const maxProposers = 100

func againstRelease(tool string, number int) string { return fmt.Sprintf("%s/%010d/", tool, number) }

func byProposer(e contracts.Evaluation) string {
	return fmt.Sprintf("%s%.8x/", againstRelease(e.Tool, e.BaselineRelease), sha256.Sum256([]byte(e.Proposer)))
}

// position goes by the start, so that it says nothing of how long hidden cases took (R6).
func position(e contracts.Evaluation) string {
	return e.StartedAt.UTC().Format("20060102T150405.000000-") + e.ID
}

func proposalID(e contracts.Evaluation) string { return byProposer(e) + position(e) }

func positionOf(p proposal) string { return path.Base(p.Key.ID) }

func decisionOf(p proposal) string {
	_, id, _ := strings.Cut(positionOf(p), "-")
	return id
}

// StageDecision is for the commit that decides an evaluation. It reads nothing, and so conflicts with nothing.
func StageDecision(tx *storage.Tx, e contracts.Evaluation) {
	if release.NeedsApproval(e) {
		row := proposals.New(e.Namespace, proposalID(e), struct{}{})
		row.Rank = position(e)
		row.Put(tx)
	}
}

// StageToolChange takes a tool's revisions off the scope's list when it gains a release or is archived, and puts
// them back when that is undone. So a list's reader need not pass over every tool that was ever shipped.
func (r Records) StageToolChange(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, before, next contracts.Tool,
) error {
	sameRelease := release.Number(next) == release.Number(before)
	if sameRelease && (next.Archived == nil) == (before.Archived == nil) {
		return nil
	}
	newest, err := r.newestOfEachProposer(ctx, in, before)
	for _, row := range newest {
		row.Rank = ""
		if sameRelease && next.Archived == nil {
			row.Rank = positionOf(row)
		}
		row.Put(tx)
	}
	return err
}

// newestOfEachProposer has the only entries against a tool's release that can be waiting.
func (r Records) newestOfEachProposer(
	ctx context.Context, in contracts.Namespace, tool contracts.Tool,
) (newest []proposal, err error) {
	for before := ""; len(newest) < maxProposers; {
		row, err := r.last(ctx, in, againstRelease(tool.Name, release.Number(tool)), before)
		if err != nil || !row.Exists() {
			return newest, err
		}
		newest, before = append(newest, row), path.Dir(row.Key.ID)
	}
	return newest, nil
}

// later is release.Sequel's Later.
func (r Records) later(ctx context.Context, e contracts.Evaluation) (string, error) {
	row, err := r.last(ctx, e.Namespace, byProposer(e), "")
	if err != nil || row.Key.ID <= proposalID(e) {
		return "", err
	}
	return decisionOf(row), nil
}

// last reads the last entry with a prefix, before an ID unless that is empty. It may not exist.
func (r Records) last(ctx context.Context, in contracts.Namespace, prefix, before string) (proposal, error) {
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Prefix: prefix, After: before, Reverse: true, Limit: 1}
	rows, err := proposals.Salvage(ctx, r.Store, query)
	if len(rows) == 0 {
		return proposal{}, err
	}
	return rows[0].Row, nil
}
