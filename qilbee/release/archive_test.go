package release_test

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/release"
)

func withReleases(t *testing.T, artifacts ...digest.Digest) *ledger {
	l := &ledger{tool: release.NewTool("f")}
	for _, code := range artifacts {
		accepted := l.evaluate(string(code), code, contracts.VerdictAccepted)
		if err := l.store(release.Publish(l.tool, accepted, l.history, "ada", now)); err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func TestAnArchivedToolIsStoppedUntilItComesBackUnchanged(t *testing.T) {
	l := withReleases(t, "a", "b")
	accepted := l.evaluate("next", "c", contracts.VerdictAccepted)
	archived := release.Archive(l.tool, "ada", now)

	_, called := release.Callable(archived, 0, "")
	_, published := release.Publish(archived, accepted, l.history, "ada", now)
	_, rolledBack := release.Rollback(archived, contracts.RollbackRequest{}, l.history, "ada", now)
	for i, err := range []error{called, published, rolledBack, release.CheckUsable(archived, "a")} {
		if !errors.Is(err, contracts.ToolArchived) {
			t.Errorf("act %d gave %v", i, err)
		}
	}
	if again := release.Archive(archived, "bob", now.Add(time.Hour)); *again.Archived != *archived.Archived {
		t.Errorf("a repeat gave %+v", again.Archived)
	}
	if diff := cmp.Diff(l.tool, release.Unarchive(archived)); diff != "" {
		t.Error(diff)
	}
}

func TestAnArchivedToolsReleaseCanStillBeRevoked(t *testing.T) {
	l := withReleases(t, "a", "b")
	usable := func(contracts.Tool, digest.Digest) (bool, error) { return true, nil }
	signal := contracts.Revocation{Artifact: "b", Cause: contracts.CauseSignal, Reason: "unsafe"}
	next, err := release.FallBack(release.Archive(l.tool, "ada", now), signal, l.history, usable, now)
	if err != nil || next.Revocation("b") == nil || next.Release.Artifact != "a" || next.Archived == nil {
		t.Errorf("the signal gave %+v, %v", next, err)
	}
}
