package scripted

import (
	"log/slog"
	"net/http"
	"slices"

	"github.com/qilbee-tools/platform/executor/remote"
)

// Handler serves the executor protocol to holders of the credential.
func (e *Executor) Handler(credential string) http.Handler {
	accepts := func(presented string) bool { return presented == credential }
	protocol := remote.Handler(e, accepts, slog.New(slog.DiscardHandler))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains([]string{"/v1/dispatch", "/v1/status", "/v1/cancel"}, r.URL.Path) {
			w = truncating{w, e}
		}
		protocol.ServeHTTP(w, r)
	})
}

type truncating struct {
	http.ResponseWriter
	executor *Executor
}

func (w truncating) Write(reply []byte) (int, error) {
	w.executor.mu.Lock()
	if w.executor.faults.Truncate {
		reply = reply[:len(reply)/2]
	}
	w.executor.mu.Unlock()
	return w.ResponseWriter.Write(reply)
}
