package console

import (
	"errors"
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
	if err != nil {
		return err
	}
	if err := v.require(contracts.CanPublish); err != nil {
		return err
	}
	head, err := v.toolHead(v.r.PathValue("tool"))
	if err != nil {
		return err
	}
	name := head.Tool.Name
	target, err := v.restorerOf(head.Tool).target(to)
	if errors.Is(err, errTooManyReads) {
		return v.redirect(v.Link("tools", name, "history"))
	}
	if err != nil {
		return err
	}
	preview := release.RollbackTo(head.Tool, target, "", time.Time{})
	changes := read(v.changesBetween(name, head.Current.Digest, preview.Release.Artifact))
	return v.show("rollback", "Roll back "+name, rollbackPage{head, client.NewID(), *preview.Release, changes})
}

// rollBack does exactly what was confirmed, or nothing: the form names the release that it saw.
func rollBack(v *visit) error {
	to, err := v.number("to")
	if err != nil {
		return err
	}
	expected, err := v.number("expected_release")
	if err != nil {
		return err
	}
	if err := contracts.CheckID(v.Field("id")); err != nil {
		return err
	}
	if expected == 0 {
		return contracts.InvalidRequest.Errorf("a rollback must name the release that it expects")
	}
	request := contracts.RollbackRequest{To: to, ExpectedRelease: expected}
	restored, err := v.api.Rollback(v.ctx, v.r.PathValue("tool"), v.Field("id"), request)
	if err != nil {
		return err
	}
	return v.redirectToRelease(restored)
}
