package mcp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/gateway/mcp"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func bridgeTo(t *testing.T, url, token string) agent {
	return overStreams(
		t, mcp.Server{Author: true, Client: must(client.New(client.Config{URL: url, Token: token, Patience: 1}))},
	)
}

func TestAProxysAnswerToACallThatRanIsUnknown(t *testing.T) {
	s := start(t)
	qilbeetest.Ship(t, s.Client, "double", double, oneCase)
	var status atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Platform.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "{}", int(status.Load()))
	}))
	defer proxy.Close()
	proxied, direct := bridgeTo(t, proxy.URL, s.Token), bridgeTo(t, s.URL, s.Token)
	for _, answer := range []int64{200, 404, 429} {
		status.Store(answer)
		id := proxied.expect("double", `{"n": 2}`, "isError", "pending_or_unknown")["invocation_id"].(string)
		named := fmt.Sprintf(`{"invocation_id": %q}`, id)
		proxied.expect("get_receipt", named, "isError", "pending_or_unknown", id)
		proxied.expect("cancel_call", named, "isError", "pending_or_unknown", id)
		direct.expect("get_receipt", named, `"output":4`)
	}
}

func TestAnAgentsOwnIDIsUnknownUntilAServerLooksItUp(t *testing.T) {
	t.Parallel()
	down := httptest.NewServer(nil)
	down.Close()
	// The key is accepted, and then the API sheds the request.
	overloaded := httptest.NewServer(mcp.Mount(nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/me") {
			problem.From(contracts.Overloaded.Errorf("full")).ServeHTTP(w, r)
			return
		}
		fmt.Fprint(w, `{"tenant": "a", "subject": "agent", "scopes": ["*"], "capabilities": ["evaluate"]}`)
	}), new(transfer.Budget)))
	t.Cleanup(overloaded.Close)

	for refusal, a := range map[string]agent{
		"unavailable": bridgeTo(t, down.URL, "token"),
		"overloaded":  join(t, &sdk.StreamableClientTransport{Endpoint: overloaded.URL + "/v1/scopes/default/mcp"}),
	} {
		a.expect(
			"call_tool", `{"name": "f", "input": {}, "invocation_id": "mine"}`, "isError", "pending_or_unknown", "mine",
		)
		a.expect("get_receipt", `{"invocation_id": "mine"}`, "isError", "pending_or_unknown", "mine")
		a.expect(
			"propose_tool", `{"name": "f", "source": "x", "proposal_id": "mine"}`, "isError", "outcome_unknown", "mine",
		)
		a.expect("request_repair", `{"invocation_id": "a", "request_id": "mine"}`, "isError", "outcome_unknown", "mine")
		a.expect("call_tool", `{"name": "f", "input": {}}`, "isError", `"code":"`+refusal)
	}
}

func TestARefusedPollOrPublishKeepsAProposalsID(t *testing.T) {
	s := start(t)
	var refused atomic.Value
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut && strings.Contains(r.URL.Path, refused.Load().(string)) {
			problem.From(contracts.Overloaded.Errorf("full")).ServeHTTP(w, r)
			return
		}
		s.Platform.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	a, right := bridgeTo(t, proxy.URL, s.Token), fmt.Sprintf(proposal, double)

	refused.Store("/evaluations/")
	id := a.expect("propose_tool", right, "isError", `"stage":"evaluating"`, "proposal_id")["proposal_id"]
	refused.Store("/releases")
	a.expect("propose_tool", fmt.Sprintf(`{"proposal_id": %q, %s`, id, right[1:]), "isError", "may have been released")
}
