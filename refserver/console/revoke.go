package console

import (
	"net/url"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/release"
)

type revokePage struct {
	toolHead
	Revision contracts.Artifact
}

func confirmRevoke(v *visit) error {
	if err := v.require(contracts.CanPublish); err != nil {
		return err
	}
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	revision, err := v.api.Artifact(v.ctx, head.Tool.Name, v.Field("revision"))
	if err != nil {
		return err
	}
	head.Tool.Archived = nil // an archived tool's revisions can still be revoked
	if err := release.CheckUsable(head.Tool, revision.Digest); err != nil {
		return err
	}
	return v.show("revoke", "Revoke a revision of "+head.Tool.Name, revokePage{head, revision})
}

// revoke needs no ID of its own: a repeat keeps the first reason, and changes nothing.
func revoke(v *visit) error {
	name := v.r.PathValue("tool")
	request := contracts.RevokeRequest{Artifact: v.Field("revision"), Reason: v.Field("reason")}
	revoked, err := v.api.Revoke(v.ctx, name, request)
	if err != nil {
		v.refusal = err
		return confirmRevoke(v)
	}
	if len(revoked.Breaks) > 0 {
		return v.show("revoked", "Revoked a revision of "+name, revoked)
	}
	return v.redirect(v.Link("tools", name, "source") + "?revision=" + url.QueryEscape(v.Field("revision")))
}
