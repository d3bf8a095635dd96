package refserver

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/storage"
)

const readyTimeout = 2 * time.Second

// withHealth adds /healthz, which says that the process answers, and /readyz,
// which says that it should be sent requests.
func (p *Platform) withHealth(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/readyz":
			if obstacle := p.whyNotReady(r.Context()); obstacle != "" {
				problem.From(contracts.Unavailable.Retryf("%s", obstacle)).ServeHTTP(w, r)
				return
			}
			fallthrough
		case "/healthz":
			_, _ = io.WriteString(w, "ok\n")
		default:
			api.ServeHTTP(w, r)
		}
	})
}

func (p *Platform) whyNotReady(ctx context.Context) string {
	_, err, _ := p.readiness.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readyTimeout)
		defer cancel()
		return p.config.Store.Scan(ctx, storage.Query{Limit: 1})
	})
	switch executors, surveyed := p.executors.Health(); {
	case p.running.Err() != nil:
		return "the server is shutting down"
	case err != nil:
		return "the database is unavailable"
	case !surveyed:
		return "the server has not probed its executors yet"
	case p.config.ReadyNeedsExecutor && p.executors.Halted() != nil:
		return p.executors.Halted().Error()
	case p.config.ReadyNeedsExecutor && !slices.ContainsFunc(executors, func(e contracts.ExecutorStatus) bool { return e.Healthy }):
		return "no executor is healthy"
	}
	return ""
}
