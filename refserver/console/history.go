package console

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// history is the recent past of a tool. Each list is newest first.
type history struct {
	tool        contracts.Tool
	Revisions   listing[contracts.Artifact]
	Releases    listing[contracts.Release]
	Evaluations listing[contracts.Evaluation]
}

func (v *visit) history(tool contracts.Tool, most int) history {
	return history{
		tool:        tool,
		Revisions:   first(most, v.api.Artifacts(v.ctx, tool.Name)),
		Releases:    first(most, v.api.Releases(v.ctx, tool.Name)),
		Evaluations: first(most, v.api.Evaluations(v.ctx, tool.Name)),
	}
}

// Standing says what has become of a revision.
func (h history) Standing(revision digest.Digest) standing {
	switch {
	case h.tool.Revocation(revision) != nil:
		return standing{"revoked", "bad"}
	case revision == release.Baseline(h.tool):
		return standing{"current", "good"}
	case h.wasReleased(revision):
		return standing{"replaced", "plain"}
	}
	if e := h.DecisionOn(revision); e != nil {
		return standingOf(*e)
	}
	return standing{"pushed", "plain"}
}

func (history) StandingOf(e contracts.Evaluation) standing { return standingOf(e) }

// DecisionOn is the latest evaluation of a revision that was never released, if it has one.
func (h history) DecisionOn(revision digest.Digest) *contracts.Evaluation {
	at := slices.IndexFunc(h.Evaluations.Items, func(e contracts.Evaluation) bool { return e.Candidate == revision })
	if at < 0 || h.wasReleased(revision) {
		return nil
	}
	return &h.Evaluations.Items[at]
}

// Revocations are the latest, newest first.
func (h history) Revocations() []contracts.Revocation {
	latest := slices.Clone(h.tool.Revoked[max(len(h.tool.Revoked)-longHistory, 0):])
	slices.Reverse(latest)
	return latest
}

// Withdrawn is the revocation that came before a rollback, of the revision that the rollback replaced.
func (h history) Withdrawn(rollback contracts.Release) *contracts.Revocation {
	at := slices.IndexFunc(h.Releases.Items, func(r contracts.Release) bool { return r.Number == rollback.Number-1 })
	if at < 0 || rollback.Restores == 0 {
		return nil
	}
	revocation := h.tool.Revocation(h.Releases.Items[at].Artifact)
	if revocation == nil || revocation.RevokedAt.After(rollback.ReleasedAt) {
		return nil
	}
	return revocation
}

func (h history) wasReleased(revision digest.Digest) bool {
	return slices.ContainsFunc(h.Releases.Items, func(r contracts.Release) bool { return r.Artifact == revision })
}

// withoutOldDrafts keeps only the newest of the revisions that were never released. Each may
// take a lane of a drawing, and many would push the newest off the screen.
func (h history) withoutOldDrafts() history {
	drafts := 0
	h.Revisions.Items = slices.DeleteFunc(slices.Clone(h.Revisions.Items), func(r contracts.Artifact) bool {
		if h.wasReleased(r.Digest) {
			return false
		}
		drafts++
		return drafts > drawnDrafts
	})
	return h
}
