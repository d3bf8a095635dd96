package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/mcp"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const (
	slow = `import time
from qilbee import progress
def run(seconds: float):
    progress(1, 2, "half")
    time.sleep(seconds)
`
	slowCall = `{"name": "slow", "input": {"seconds": 9}, "invocation_id": %q}`
)

func startSlow(t *testing.T) *qilbeetest.Server {
	s := start(t)
	qilbeetest.Ship(t, s.Client, "slow", slow, `{"input": {"seconds": 0}, "succeeds": true}`)
	return s
}

// begin returns once the client has heard the slow tool's report. Calling abandon cancels the request.
func (a agent) begin(id string) (abandon func()) {
	ctx, abandon := context.WithCancel(a.Context())
	params := &sdk.CallToolParams{Name: "call_tool", Arguments: json.RawMessage(fmt.Sprintf(slowCall, id))}
	params.SetProgressToken(id)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		a.session.CallTool(ctx, params)
	}()
	for {
		select {
		case note := <-a.progress:
			if note.Message == "half" && note.Total == 2 && note.Meta["qilbee/invocation_id"] == id {
				return abandon
			}
		case <-ended:
			a.Fatal("the call ended with no report")
		}
	}
}

func TestTheBridgeCancelsACallWhenAsked(t *testing.T) {
	s := startSlow(t)
	overStreams(t, mcp.Server{Client: s.Client}).begin("asked")()
	if receipt := must(s.Client.Status(t.Context(), "asked", time.Minute)); receipt.State != contracts.StateCancelled {
		t.Errorf("it is %s", receipt.State)
	}
}

func TestHangingUpCancelsNothing(t *testing.T) {
	s := startSlow(t)
	requireUncancelled := func(id string) {
		if receipt := must(s.Client.Status(t.Context(), id, 0)); receipt.CancelRequested {
			t.Errorf("%s is %s", id, receipt.State)
		}
		must(s.Client.Cancel(t.Context(), id))
	}
	overHTTP(t, s, contracts.CanInvoke).begin("http")()
	for _, id := range []string{"closed", "stopped"} {
		serverIn, clientOut := io.Pipe()
		clientIn, serverOut := io.Pipe()
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- mcp.Server{Client: s.Client}.Serve(ctx, serverIn, serverOut) }()
		join(t, &sdk.IOTransport{Reader: clientIn, Writer: clientOut}).begin(id)
		if id == "closed" {
			clientOut.Close()
		} else {
			stop()
		}
		<-ended
		stop()
		serverOut.Close()
		requireUncancelled(id)
	}
	requireUncancelled("http")
}

func TestARunningCallIsNoError(t *testing.T) {
	s := startSlow(t)
	overHTTP(t, s, contracts.CanInvoke).begin("long")
	a := overStreams(t, mcp.Server{Client: s.Client}.Waiting(time.Millisecond))
	a.expect("get_receipt", `{"invocation_id": "long"}`, `"state":"running"`, "still running")
	must(s.Client.Cancel(t.Context(), "long"))
}
