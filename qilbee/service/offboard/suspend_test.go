package offboard_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

// startSlowEvaluation starts one that takes a few seconds.
func startSlowEvaluation(t *testing.T, c *client.Client) contracts.Evaluation {
	t.Helper()
	var lines strings.Builder
	for n := range 12 {
		fmt.Fprintf(&lines, `{"input": {"n": %d}, "expected": %[1]d}`+"\n", n)
	}
	return must(c.Evaluate(t.Context(), "slow", contracts.EvaluationRequest{
		Tool:  "slow",
		Push:  &contracts.PushRequest{Source: "import time\ndef slow(n):\n    time.sleep(0.6)\n    return n\n"},
		Cases: must(casefile.Parse([]byte(lines.String()))),
	}))
}

func TestSuspendingStopsKeysAndJobsOnEveryServer(t *testing.T) {
	t.Parallel()
	ctx, first := t.Context(), qilbeetest.Start(t, qilbeetest.Options{})
	second, store := qilbeetest.StartWithoutExecutor(t, first.Config), first.Config.Store
	in := contracts.Namespace{Tenant: "acme", Scope: contracts.DefaultScope}
	acme := second.Connect(t, must(first.Client.CreateTenant(ctx, "acme")).Token, "")
	cases := must(casefile.Parse([]byte(`{"input": {}, "expected": 1}`)))
	must(acme.Develop(ctx, "wanted", contracts.DevelopmentRequest{Tool: "new", Objective: "one", Cases: cases}))
	claimed := must(acme.Claim(ctx, "claim", contracts.ClaimRequest{})).Development
	waiting := make(chan error, 1)
	go func() {
		_, err := acme.Claim(ctx, "waiting", contracts.ClaimRequest{WaitMS: 20_000})
		waiting <- err
	}()
	e := startSlowEvaluation(t, acme)

	suspended := must(first.Client.SuspendTenant(ctx, "acme"))
	acknowledged := must(store.Now(ctx))
	if _, err := acme.Me(ctx); !errors.Is(err, contracts.Forbidden) || !errors.Is(<-waiting, contracts.Forbidden) {
		t.Errorf("the other server answers %v, or a worker goes on waiting", err)
	}
	// The calls in flight settle.
	must(wait.Poll(ctx, time.Minute, 20*time.Millisecond, func() (any, bool, error) {
		row, err := evalstore.Evaluations.Get(ctx, store, in, e.ID)
		open, _ := callstore.Invocations.Due(ctx, store, acknowledged.Add(time.Hour), 1)
		return nil, row.Value.Decision != nil || len(open) == 0, err
	}))
	query := storage.Query{Tenant: in.Tenant, Scope: in.Scope, Limit: 99}
	calls := must(callstore.Invocations.Scan(ctx, store, query))
	for _, call := range calls {
		if v := call.Value; v.ReservedAt.After(acknowledged) || v.State != contracts.StateSucceeded {
			t.Errorf("call %s was reserved at %v, and is %s", v.ID, v.ReservedAt.Sub(acknowledged), v.State)
		}
	}
	if len(calls) == 12 {
		t.Error("the evaluation ran to its end")
	}

	resumed := must(second.Client.ResumeTenant(ctx, "acme"))
	if decided := must(acme.Decide(ctx, e, nil)).Decision; decided.Verdict != contracts.VerdictAccepted {
		t.Errorf("once resumed, the evaluation ended in %+v", decided)
	}
	if calls := must(callstore.Invocations.Scan(ctx, store, query)); len(calls) != 12 {
		t.Errorf("its 12 cases took %d calls", len(calls))
	}
	extended := must(acme.Development(ctx, "wanted", 0, 0)).Deadline.Sub(claimed.Deadline)
	if extended < acknowledged.Sub(suspended.Since) || extended > resumed.Since.Sub(suspended.Since) {
		t.Errorf("a suspension of %v gave a development %v more", resumed.Since.Sub(suspended.Since), extended)
	}
	checkIntegrity(t, first)
}

func TestErasingDoesNotWaitForASuspendedTenantsJobs(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), qilbeetest.Start(t, qilbeetest.Options{})
	startSlowEvaluation(t, s.Connect(t, must(s.Client.CreateTenant(ctx, "acme")).Token, ""))
	must(s.Client.SuspendTenant(ctx, "acme"))
	must(s.Client.Erase(ctx, "acme", "all", contracts.ErasureRequest{Everything: true}))
	if e := must(s.Client.Erasure(ctx, "acme", "all", time.Minute)); !e.Ended() {
		t.Errorf("the erasure is %+v", e)
	}
	// Nor does a deletion, which leaves the evaluation undecided.
	must(s.Client.DeleteTenant(ctx, "acme"))
	if d := must(s.Client.TenantDeletion(ctx, "acme", time.Minute)); !d.Ended() {
		t.Errorf("the deletion is %+v", d)
	}
	checkIntegrity(t, s)
}

// hostUsers takes each token for the name of a tenant.
type hostUsers struct{}

func (hostUsers) Authenticate(_ context.Context, token string) (contracts.Principal, error) {
	return contracts.Principal{Tenant: token, Grant: access.Operator("ana").Grant}, nil
}

func TestWhoCanBeOffboarded(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := qilbeetest.StartWithoutExecutor(t, refserver.Config{Authenticator: hostUsers{}, AcceptKeys: true})
	hosted := s.Connect(t, "hosted", "")
	must(hosted.SetSecret(ctx, "TOKEN", "a value"))
	for _, refused := range []struct {
		by     *client.Client
		tenant string
		want   contracts.Code
	}{
		{s.Client, access.OperatorTenant, contracts.InvalidRequest},
		{s.Client, "mistyped", contracts.NotFound},
		{hosted, "hosted", contracts.Forbidden},
	} {
		_, errSuspend := refused.by.SuspendTenant(ctx, refused.tenant)
		_, errDelete := refused.by.DeleteTenant(ctx, refused.tenant)
		if !errors.Is(errSuspend, refused.want) || !errors.Is(errDelete, refused.want) {
			t.Errorf("%s: suspending gave %v, and deleting %v", refused.tenant, errSuspend, errDelete)
		}
	}

	must(s.Client.SuspendTenant(ctx, "hosted"))
	if _, err := hosted.Me(ctx); !errors.Is(err, contracts.Forbidden) {
		t.Errorf("the host's user gets %v", err)
	}
	if listed := must(client.Collect(s.Client.Tenants(ctx)))[0]; listed.Standing != contracts.TenantSuspended {
		t.Errorf("it is listed as %+v", listed)
	}
	must(s.Client.ResumeTenant(ctx, "hosted"))
	for _, c := range []*client.Client{s.Client, hosted} {
		if newest := must(client.Collect(c.Audit(ctx)))[0]; newest.Action != "tenant.resume" {
			t.Errorf("an audit log ends in %+v", newest)
		}
	}
	checkIntegrity(t, s)
}
