package mcp_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/mcp"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// echoEndpoint serves MCP in front of an API whose every tool returns its input.
func echoEndpoint() http.Handler {
	api := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var reply any = contracts.Principal{Tenant: "tenant", Grant: contracts.Grant{
			Scopes: []string{"*"}, Capabilities: []contracts.Capability{contracts.CanInvoke},
		}}
		if r.Method == http.MethodPut {
			var call contracts.CallRequest
			body := must(transfer.Read(r.Context(), r.Body, r.ContentLength, 2*contracts.MaxPayloadBytes))
			must(0, strictjson.UnmarshalInPlace(body, &call))
			reply = contracts.Receipt{
				ID:     path.Base(r.URL.Path),
				State:  contracts.StateSucceeded,
				Result: contracts.Result{Output: call.Input},
			}
		}
		must(io.Copy(w, must(strictjson.MarshalParts(reply)).Reader()))
	})
	return mcp.Mount(http.NotFoundHandler(), api, new(transfer.Budget))
}

func post(endpoint http.Handler, message []byte) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "/v1/scopes/default/mcp", bytes.NewReader(message))
	request.Header.Set("Authorization", "Bearer any")
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	reply := httptest.NewRecorder()
	endpoint.ServeHTTP(reply, request)
	return reply
}

func callMessage(id int, input string) []byte {
	const message = `{"jsonrpc":"2.0","id":%d,"method":"tools/call",` +
		`"params":{"name":"call_tool","arguments":{"name":"echo","input":%s}}}`
	return fmt.Appendf(nil, message, id, input)
}

func rows(count int) string {
	const row = `{"id":9007199254740993,"name":"customer 12345","score":3.0,"tags":["a\n","é"]},`
	return `{"rows":[` + strings.Repeat(row, count) + `{}]}`
}

// BenchmarkCall times what MCP adds to a call.
func BenchmarkCall(b *testing.B) {
	for name, input := range map[string]string{"small": rows(1), "1 MB": rows(12_000)} {
		b.Run(name, func(b *testing.B) {
			endpoint, message := echoEndpoint(), callMessage(1, input)
			for b.Loop() {
				reply := post(endpoint, message).Body
				if !bytes.Contains(reply.Bytes(), []byte("succeeded")) {
					b.Fatalf("%.500s", reply)
				}
			}
		})
	}
}
