package cli_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/gateway/internal/cli"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// rig is a real server and sandbox, which commands reach from a folder of their own.
type rig struct {
	*qilbeetest.Server
	t *testing.T

	mu       sync.Mutex
	requests []string
	// intercept, if set, sees each request first, and reports whether it has answered it.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func startRig(t *testing.T, options qilbeetest.Options) *rig {
	r := &rig{Server: qilbeetest.Start(t, options), t: t}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		r.requests = append(r.requests, request.Method+" "+request.URL.Path)
		intercept := r.intercept
		r.mu.Unlock()
		if intercept == nil || !intercept(w, request) {
			r.Platform.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(front.Close)
	t.Setenv("QILBEE_URL", front.URL)
	t.Setenv("QILBEE_TOKEN", r.Token)
	t.Chdir(t.TempDir())
	return r
}

func (r *rig) interceptWith(intercept func(http.ResponseWriter, *http.Request) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = intercept
}

// sent counts the requests so far whose method and path start with a text.
func (r *rig) sent(prefix string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.requests {
		if strings.HasPrefix(request, prefix) {
			n++
		}
	}
	return n
}

const (
	uploads = "PUT /v1/scopes/default/files/"
	calls   = "PUT /v1/scopes/default/invocations/"
)

type printed struct {
	t              *testing.T
	stdout, stderr string
}

// exits runs a command whose arguments have no spaces.
func exits(t *testing.T, want int, line string) printed {
	t.Helper()
	return exitsWith(t.Context(), t, want, "", line)
}

func exitsWith(ctx context.Context, t *testing.T, want int, stdin, line string) printed {
	t.Helper()
	var stdout, stderr strings.Builder
	if status := cli.Run(ctx, strings.Fields(line), strings.NewReader(stdin), &stdout, &stderr); status != want {
		t.Fatalf(
			"qilbee %s exited %d, want %d:\n%.2000s\n%.2000s",
			line,
			status,
			want,
			stdout.String(),
			stderr.String(),
		)
	}
	return printed{t, stdout.String(), stderr.String()}
}

// says looks in both outputs.
func (p printed) says(texts ...string) printed {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(p.stdout+p.stderr, text) {
			p.t.Errorf("%q is not in:\n%.2000s\n%.2000s", text, p.stdout, p.stderr)
		}
	}
	return p
}

func write(t *testing.T, path, content string) {
	t.Helper()
	os.MkdirAll(filepath.Dir(path), 0o750)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s has %.200q, and not %.200q: %v", path, got, want, err)
	}
}
