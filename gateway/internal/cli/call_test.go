package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

func TestOnlyAnAttendedCallOutwaitsTheDefault(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		state := map[string]string{http.MethodPut: "running", http.MethodGet: "succeeded"}[r.Method]
		io.WriteString(w, `{"id": "a", "state": "`+state+`"}`)
	}))
	defer server.Close()
	c, _ := client.New(client.Config{URL: server.URL})
	for _, test := range []struct {
		attended, waitGiven bool
		want                contracts.State
	}{{true, false, "succeeded"}, {true, true, "running"}, {false, false, "running"}} {
		call := callFlags{wait: time.Minute, changed: func(string) bool { return test.waitGiven }}
		call.request.WaitMS = new(int64(0))
		if receipt, err := call.send(t.Context(), c, "a", []byte("{}"), test.attended); receipt.State != test.want {
			t.Errorf("%+v gave %s, %v", test, receipt.State, err)
		}
	}
}
