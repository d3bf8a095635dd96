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

// Standing says in a word what has become of a revision.
func (h history) Standing(revision digest.Digest) string {
	switch {
	case h.tool.Revocation(revision) != nil:
		return "revoked"
	case revision == release.Baseline(h.tool):
		return "current"
	case h.wasReleased(revision):
		return "replaced"
	}
	at := slices.IndexFunc(h.Evaluations.Items, func(e contracts.Evaluation) bool { return e.Candidate == revision })
	switch {
	case at < 0:
		return "pushed"
	case h.Evaluations.Items[at].Decision == nil:
		return "running"
	}
	return string(h.Evaluations.Items[at].Decision.Verdict)
}

func (h history) wasReleased(revision digest.Digest) bool {
	return slices.ContainsFunc(h.Releases.Items, func(r contracts.Release) bool { return r.Artifact == revision })
}

func (h history) waiting() *contracts.Evaluation {
	for _, e := range h.Evaluations.Items {
		accepted := e.Decision != nil && e.Decision.Verdict == contracts.VerdictAccepted
		if accepted && e.BaselineRelease == release.Number(h.tool) && e.Policy == h.tool.Policy &&
			h.tool.Revocation(e.Candidate) == nil {
			return &e
		}
	}
	return nil
}
