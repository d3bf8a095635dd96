package invocation_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/internal/seeded"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

// statement is what a report says, as it would be stored, with each number as it is written.
func statement(report contracts.Report) any {
	encoded, _ := strictjson.Marshal(report)
	decoded, _ := strictjson.Decode(encoded)
	return decoded
}

// An input is the body of an executor's reply. It counts only if it says just what the executor signed (I6).
func FuzzReport(f *testing.F) {
	reserved := reserve(true)
	ticket := reserved.Ticket()
	succeeded, _ := contracts.Attest(pinned, ticket, contracts.OutcomeSucceeded, contracts.Usage{}, contracts.Result{
		Output: []byte(`{"b":[1.0,"é"],"a":9007199254740993}`), Logs: "a\n",
		Hosts: &contracts.Traffic{Reached: []string{"api.test:443"}, Refused: []string{}},
	})
	running, _ := attest(pinned, ticket, contracts.OutcomeRunning).WithFamily(pinned,
		contracts.Family{Waiting: []int{1}}, &contracts.ChildRequest{Number: 1, Tool: "a", Input: []byte(`{"n":1}`)})
	withoutRequest := running
	withoutRequest.Request = nil // as for an asker that has seen it
	otherTicket := ticket
	otherTicket.Epoch = "e2"

	var seeds []string
	var signed []any
	for i, report := range []contracts.Report{
		attest(stranger, ticket, contracts.OutcomeNotStarted), attest(pinned, otherTicket, contracts.OutcomeNotStarted),
		succeeded, running, withoutRequest, attest(pinned, ticket, contracts.OutcomeFailed),
	} {
		encoded, _ := strictjson.Marshal(report)
		if seeds = append(seeds, string(encoded)); i >= 2 {
			signed = append(signed, statement(report))
		}
	}

	var body atomic.Pointer[string]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, *body.Load())
	}))
	f.Cleanup(server.Close)
	client, err := remote.NewConnector(nil).Connect(server.URL, "credential")
	if err != nil {
		f.Fatal(err)
	}
	seeded.Fuzz(f, 1000, seeds, func(t testing.TB, reply string) {
		body.Store(&reply)
		report, err := client.Status(t.Context(), executor.Query{Ticket: ticket})
		if err != nil && !slices.Contains(seeds, reply) {
			return
		}
		step, err := invocation.Apply(reserved, invocation.Reported{Report: report}, start)
		if err != nil || step.Next.Verify() != nil {
			t.Fatalf("got %+v, %v, %v", step.Next, err, step.Next.Verify())
		}
		said := statement(report)
		isSigned := slices.ContainsFunc(signed, func(one any) bool { return reflect.DeepEqual(one, said) })
		switch {
		case step.Verified && !isSigned:
			t.Errorf("it is accepted as %v, which nobody signed", said)
		case !step.Verified && isSigned:
			t.Errorf("it says what was signed, and is refused: %s", step.Next.Reason)
		case !step.Verified && (step.Next.State != contracts.StateUnknown || step.Result != nil):
			t.Errorf("it is no evidence, and gives the state %s", step.Next.State)
		}
	})
}
