package approval_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

type scene struct{ *rig.Rig }

// revisions makes each proposal another artifact.
var revisions atomic.Int64

func (s scene) propose(by *client.Client, tool string) contracts.Evaluation {
	request := rig.Proposal(fmt.Sprintf("%s\nREVISION = %d\n", rig.Double, revisions.Add(1)), rig.Two)
	request.Tool = tool
	return rig.Must(by.Decide(s.Context(), rig.Must(by.Evaluate(s.Context(), client.NewID(), request)), nil))
}

// expectWaiting reads the list in pages of one.
func (s scene) expectWaiting(tool string, want ...contracts.Evaluation) {
	s.Helper()
	got := rig.Must(contracts.AllPages(func(page contracts.PageRequest) (contracts.Page[contracts.Evaluation], error) {
		page.Limit = 1
		return s.Client.Waiting(s.Context(), tool, page)
	}))
	if !slices.EqualFunc(got, want, func(a, b contracts.Evaluation) bool { return a.ID == b.ID }) {
		s.Fatalf("got %+v\nwant %+v", got, want)
	}
}

func (s scene) expectState(e contracts.Evaluation, want contracts.DecisionState) contracts.Disposition {
	s.Helper()
	got := rig.Must(s.Client.Evaluation(s.Context(), e.ID, 0)).Disposition
	if got == nil || got.State != want {
		s.Fatalf("got %+v, want %s", got, want)
	}
	return *got
}

func TestEachWayToStopWaiting(t *testing.T) {
	s, ctx := scene{rig.Start(t)}, t.Context()
	agent := s.KeyWith(contracts.CanDevelop, contracts.CanEvaluate)
	s.Decide(rig.Proposal("def run(n): return 0", rig.Two), contracts.VerdictRejected)
	earlier, mine, other := s.propose(agent, "f"), s.propose(s.Client, "f"), s.propose(agent, "g")
	later := s.propose(agent, "f")
	s.expectWaiting("f", later, mine)
	s.expectWaiting("", later, other, mine)
	if d := s.expectState(earlier, contracts.DecisionSuperseded); d.SupersededBy != later.ID {
		t.Errorf("got %+v", d)
	}

	rig.Must(s.Client.Archive(ctx, "g"))
	s.expectState(other, contracts.DecisionArchived)
	s.expectWaiting("", later, mine)
	rig.Must(s.Client.Unarchive(ctx, "g"))
	s.expectWaiting("g", other)
	s.Revoke(contracts.Release{Tool: "g", Artifact: other.Candidate})
	s.expectState(other, contracts.DecisionRevoked)

	rig.Must(s.Publish(earlier))
	s.expectState(later, contracts.DecisionOutdated)
	s.expectWaiting("")
	if d := rig.Must(s.KeyWith(contracts.CanAudit).Evaluation(ctx, earlier.ID, 0)).Disposition; d.Release != 1 {
		t.Errorf("an auditor got %+v", d)
	}
	s.ExpectRefusal(contracts.AlreadyPublished)(s.Client.Decline(ctx, earlier.ID, "too late"))

	tried := s.propose(agent, "f")
	request := contracts.CanaryRequest{PublishRequest: contracts.PublishRequest{Decision: tried.ID}, Percent: 10}
	rig.Must(s.Client.StartCanary(ctx, "f", "c", request))
	s.expectState(tried, contracts.DecisionInCanary)
	s.ExpectRefusal(contracts.AlreadyPublished)(s.Client.Decline(ctx, tried.ID, "it is running"))
	rig.Must(s.Client.StopCanary(ctx, "f", "c"))
	s.expectState(tried, contracts.DecisionCanaryEnded)
	s.expectWaiting("f")

	last := s.propose(agent, "f")
	s.expectWaiting("", last)
	rig.Must(s.Client.SetPolicy(ctx, "", contracts.PolicySpec{Rule: contracts.RuleSuite}))
	s.expectState(last, contracts.DecisionOutdated)
	s.expectWaiting("")
	query := storage.Query{Kind: "proposal", Index: storage.ByRank, Tenant: last.Tenant, Scope: last.Scope, Limit: 1}
	if left := rig.Must(s.Config.Store.Scan(ctx, query)); len(left) > 0 {
		t.Errorf("every reader must still pass over %+v", left)
	}
}

func TestADeclineIsFinalAndSaysWhy(t *testing.T) {
	s, ctx := scene{rig.Start(t)}, t.Context()
	qilbeetest.Ship(t, s.Client, "f", rig.Double, rig.Two)
	e, second := s.propose(s.Client, "f"), s.KeyWith(contracts.CanPublish)
	s.ExpectRefusal(contracts.InvalidRequest)(s.Client.Decline(ctx, e.ID, " "))
	first := rig.Must(s.Client.Decline(ctx, e.ID, "no need")).Disposition
	if again := rig.Must(s.Client.Decline(ctx, e.ID, "no need")).Disposition; !again.At.Equal(first.At) {
		t.Errorf("a repeat gave %+v, after %+v", again, first)
	}
	s.expectWaiting("")

	publish := contracts.PublishRequest{Decision: e.ID}
	_, declining := second.Decline(ctx, e.ID, "no need")
	_, publishing := second.Publish(ctx, "f", publish)
	_, trying := second.StartCanary(ctx, "f", "c", contracts.CanaryRequest{PublishRequest: publish, Percent: 10})
	for _, err := range []error{declining, publishing, trying} {
		refused := contracts.IsAny(err, contracts.AlreadyDecided, contracts.DecisionNotAccepted)
		if !refused || !strings.Contains(err.Error(), `"no need"`) || !strings.Contains(err.Error(), first.By) {
			t.Errorf("got %v", err)
		}
	}
	if log := fmt.Sprint(rig.Must(client.Collect(s.Client.Audit(ctx)))); strings.Count(log, "evaluation.decline") != 1 {
		t.Error(log)
	}
}

func TestAProposalKeepsItsFirstReason(t *testing.T) {
	s, ctx := scene{rig.Start(t)}, t.Context()
	request := rig.Proposal(rig.Double, rig.Two)
	request.Reason = strings.Repeat("x", contracts.MaxProposalReasonBytes+1)
	s.ExpectRefusal(contracts.LimitExceeded)(s.Client.Evaluate(ctx, "e", request))
	for _, request.Reason = range []string{"first", "reworded", ""} {
		if e := rig.Must(s.Client.Evaluate(ctx, "e", request)); e.Reason != "first" {
			t.Errorf("after %q, the reason is %q", request.Reason, e.Reason)
		}
	}
}

// editingStore lets a test at each change before it commits.
type editingStore struct {
	storage.Store
	edit atomic.Pointer[func(*storage.Change)]
}

func (s *editingStore) Commit(ctx context.Context, change storage.Change) error {
	if edit := s.edit.Load(); edit != nil {
		(*edit)(&change)
	}
	return s.Store.Commit(ctx, change)
}

// before runs a step once, ahead of the next commit that writes a kind.
func (s *editingStore) before(kind string, step func()) {
	s.edit.Store(new(func(change *storage.Change) {
		if slices.ContainsFunc(change.Writes, func(r storage.Record) bool { return r.Kind == kind }) {
			s.edit.Store(nil)
			step()
		}
	}))
}

func startEditing(t *testing.T) (scene, *editingStore) {
	t.Parallel()
	opened := rig.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "db")))
	t.Cleanup(func() { opened.Close() })
	store := &editingStore{Store: opened}
	return scene{rig.New(t, refserver.Config{Store: store})}, store
}

func TestOfADeclineAndAPublishOnlyOneCommits(t *testing.T) {
	s, store := startEditing(t)
	e := s.propose(s.Client, "f")
	store.before("release", func() { rig.Must(s.Client.Decline(t.Context(), e.ID, "first")) })
	s.ExpectRefusal(contracts.DecisionNotAccepted)(s.Publish(e))

	next := s.propose(s.Client, "f")
	store.before("decline", func() { rig.Must(s.Publish(next)) })
	s.ExpectRefusal(contracts.AlreadyPublished)(s.Client.Decline(t.Context(), next.ID, "second"))
}

func TestDecisionsOfAVersionWithNoIndexAreListed(t *testing.T) {
	s, store := startEditing(t)
	store.edit.Store(new(func(change *storage.Change) {
		change.Writes = slices.DeleteFunc(
			slices.Clone(change.Writes), func(r storage.Record) bool { return r.Kind == "proposal" },
		)
	}))
	qilbeetest.Ship(t, s.Client, "f", rig.Double, rig.Two)
	old, damaged := s.propose(s.Client, "f"), s.propose(s.Client, "g")
	store.edit.Store(nil)
	recent := s.propose(s.Client, "h")
	s.expectWaiting("", recent, damaged, old)
	s.Damage("evaluation", damaged.ID, "{")
	s.expectWaiting("", recent, old)
}
