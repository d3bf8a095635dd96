package conformance

import (
	"crypto/ed25519"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
)

type object = map[string]any

// refusedVectors are reports that are signed as they are sent. Each must be refused, by the name of its fault.
func refusedVectors(t *testing.T, key ed25519.PrivateKey, ticket contracts.Ticket) (vectors []object) {
	of := func(value any) digest.Digest {
		sum, err := digest.Of(value)
		noError(t, err)
		return sum
	}
	for _, test := range []struct {
		fault  string
		change func(evidence, result object)
	}{
		{"", func(_, _ object) {}},
		{"/evidence/host", func(evidence, _ object) { evidence["host"] = "a" }},
		{"/result/error/line", func(_, result object) { result["error"].(object)["line"] = 3 }},
		{"/result/logs_truncated", func(_, result object) { result["logs_truncated"] = false }},
		{"/result/logs", func(_, result object) { delete(result, "logs") }},
		{"gremlins", func(_, result object) { result["error"].(object)["code"] = "gremlins" }},
		{"no error", func(_, result object) { result["error"] = nil }},
		{"an output", func(_, result object) { result["output"] = 1 }},
		{"negative", func(evidence, _ object) { evidence["usage"].(object)["cpu_ms"] = -1 }},
	} {
		evidence := object{
			"operation": ticket.Operation, "epoch": ticket.Epoch, "dispatch_by_ms": ticket.DispatchByMS,
			"artifact": ticket.Artifact, "input": ticket.Input, "profile": ticket.Profile,
			"outcome": "failed", "usage": object{"wall_ms": 1, "cpu_ms": nil, "max_rss_bytes": nil},
		}
		result := object{"output": nil, "error": object{"code": "exception", "message": "no"}, "logs": ""}
		test.change(evidence, result)
		evidence["result"] = of(result)
		evidence["signature"] = ed25519.Sign(key, []byte("qilbee.evidence.v1\n"+of(evidence)))
		report := object{"evidence": evidence, "result": result}

		// A report itself is open.
		sent := maps.Clone(report)
		sent["note"] = object{"a": 1}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			json.NewEncoder(w).Encode(sent)
		}))
		client, err := remote.NewConnector(nil).Connect(server.URL, "secret")
		noError(t, err)
		read, err := client.Status(t.Context(), executor.Query{Ticket: ticket})
		server.Close()
		noError(t, err)
		switch err := read.Accept(contracts.PublicKey(key), ticket); {
		case test.fault == "":
			noError(t, err)
		case err == nil || !strings.Contains(err.Error(), test.fault):
			t.Errorf("the refusal does not name %q: %v", test.fault, err)
		default:
			vectors = append(vectors, object{"report": report, "because": err.Error()})
		}
	}
	return vectors
}

func TestADispatchIsOpenAndWhatItsTicketCoversIsClosed(t *testing.T) {
	accepts := func(string) bool { return true }
	handler := remote.Handler(scripted.New(scripted.NewRuntime()), accepts, slog.Default())
	for body, named := range map[string]string{
		`{"priority":1,"input":{"ticket":{"a":1}}}`: "",
		`{"ticket":{"zone":"a"}}`:                   "/ticket/zone",
		`{"artifact":{"kind":"tool","gpu":true}}`:   "/artifact/gpu",
		`{"profile":{"limits":{"disk_bytes":1}}}`:   "/profile/limits",
	} {
		request := httptest.NewRequest(http.MethodPost, "/v1/dispatch", strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer secret")
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, request)
		if (reply.Code == http.StatusOK) != (named == "") || !strings.Contains(reply.Body.String(), named) {
			t.Errorf("%s gave %d %s", body, reply.Code, reply.Body)
		}
	}
}

func TestTheSpecificationListsTheFailureCodes(t *testing.T) {
	text, err := os.ReadFile("../docs/spec.md")
	noError(t, err)
	for _, outcome := range []contracts.Outcome{contracts.OutcomeFailed, contracts.OutcomeNotStarted} {
		for _, code := range outcome.FailureCodes() {
			if row := "| `" + string(code) + "` | `" + string(outcome) + "` |"; !strings.Contains(string(text), row) {
				t.Errorf("it has no row %s", row)
			}
		}
	}
}

// closedSchemas names the objects that have a digest, and all within them.
func closedSchemas(schemas huma.Registry) []string {
	names := []string{"Ticket", "SignedEvidence", "Result", "ChildRequest", "Manifest", "ProfileSpec"}
	for i := 0; i < len(names); i++ {
		for _, member := range schemas.Map()[names[i]].Properties {
			values, _ := member.AdditionalProperties.(*huma.Schema)
			for _, inner := range []*huma.Schema{member, member.Items, values} {
				if inner != nil && inner.Ref != "" {
					names = append(names, path.Base(inner.Ref))
				}
			}
		}
	}
	return names
}
