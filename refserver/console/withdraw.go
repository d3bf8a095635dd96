package console

import (
	"cmp"
	"net/url"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/release"
)

type rollbackPage struct {
	toolHead
	ID string
	// Next is the release that the rollback would append.
	Next    contracts.Release
	Changes part[changes]
}

func confirmRollback(v *visit) error {
	to, err := v.number("to")
	if err := cmp.Or(err, v.require(contracts.CanPublish)); err != nil {
		return err
	}
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	name := head.Tool.Name
	foreseen, err := release.Rollback(head.Tool, contracts.RollbackRequest{To: to}, v.releasesOf(name), "", time.Time{})
	if err != nil {
		return err
	}
	changes := read(v.changesBetween(name, head.Current.Digest, foreseen.Release.Artifact))
	return v.show("rollback", "Roll back "+name, rollbackPage{head, client.NewID(), *foreseen.Release, changes})
}

// rollBack does exactly what was confirmed, or nothing: the form names the release that it saw.
func rollBack(v *visit) error {
	to, errTo := v.number("to")
	expected, errExpected := v.number("expected_release")
	if err := cmp.Or(errTo, errExpected, contracts.CheckID(v.Field("id"))); err != nil {
		return err
	}
	if expected == 0 {
		return contracts.InvalidRequest.Errorf("a rollback must name the release that it expects")
	}
	restored, err := v.api.Rollback(
		v.ctx,
		v.r.PathValue("tool"),
		v.Field("id"),
		contracts.RollbackRequest{To: to, ExpectedRelease: expected},
	)
	if err != nil {
		return err
	}
	return v.announce(restored)
}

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
	if err := cmp.Or(err, release.CheckUsable(head.Tool, revision.Digest)); err != nil {
		return err
	}
	return v.show("revoke", "Revoke a revision of "+head.Tool.Name, revokePage{head, revision})
}

// revoke needs no ID of its own: a repeat keeps the first reason, and changes nothing.
func revoke(v *visit) error {
	name := v.r.PathValue("tool")
	revoked, err := v.api.Revoke(
		v.ctx,
		name,
		contracts.RevokeRequest{Artifact: v.Field("revision"), Reason: v.Field("reason")},
	)
	if err != nil {
		v.refusal = err
		return confirmRevoke(v)
	}
	if len(revoked.Breaks) > 0 {
		return v.show("revoked", "Revoked a revision of "+name, revoked)
	}
	return v.redirect(v.Link("tools", name, "source") + "?revision=" + url.QueryEscape(v.Field("revision")))
}
