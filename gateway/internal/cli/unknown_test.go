package cli_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/gateway/internal/cli"
)

// serve points the command at a server that gives the replies in turn, and repeats the last.
func serve(t *testing.T, replies ...http.Handler) *httptest.Server {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replies[min(int(requests.Add(1)), len(replies))-1].ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("QILBEE_URL", server.URL)
	t.Setenv("QILBEE_TOKEN", "token")
	return server
}

// foreign is a proxy's reply. Its Retry-After is too long for the command to wait.
func foreign(status int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		http.Error(w, "{}", status)
	})
}

func refuse(code contracts.Code) http.Handler { return problem.From(code.Errorf("refused")) }

// expectExit runs a command, and returns the ID that it reported and its standard error.
func expectExit(t *testing.T, want int, line string) (id, notes string) {
	t.Helper()
	var stdout, stderr strings.Builder
	status := cli.Run(t.Context(), append(strings.Fields(line), "--json"), strings.NewReader(""), &stdout, &stderr)
	var document struct{ ID string }
	if err := json.Unmarshal([]byte(stdout.String()), &document); err != nil || status != want {
		t.Errorf("qilbee %s exited %d, want %d: %s", line, status, want, stderr.String())
	} else if want == 3 && (document.ID == "" || !strings.Contains(stderr.String(), document.ID)) {
		t.Errorf("qilbee %s gave no ID: %s%s", line, stdout.String(), stderr.String())
	}
	return document.ID, stderr.String()
}

func inFolderWithTool(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("f.py", []byte("def f(): return 1"), 0o600); err != nil {
		t.Fatal(err)
	}
}

var (
	withOwnID = []string{
		"call f --id mine",
		"try f.py --id mine",
		"status mine",
		"cancel mine",
		"resolve mine --reason why",
		"rollback f --id mine",
		"signal f --reason why --id mine",
		"publish f --decision mine",
		"develop f add --id mine",
		"repair f --from a --ship --id mine",
		"erase --invocation a --yes --id mine",
	}
	withNewID = []string{"call f", "ship f.py", "eval f", "rollback f", "signal f --reason why", "develop f add"}
)

func TestAnOwnIDIsUnknownUntilAServerLooksItUp(t *testing.T) {
	inFolderWithTool(t)
	for name, arrange := range map[string]func(*testing.T){
		"down":            func(t *testing.T) { serve(t).Close() },
		"overloaded":      func(t *testing.T) { serve(t, refuse(contracts.Overloaded)) },
		"unavailable":     func(t *testing.T) { serve(t, refuse(contracts.Unavailable)) },
		"restore pending": func(t *testing.T) { serve(t, refuse(contracts.RestorePending)) },
		"not configured": func(t *testing.T) {
			t.Setenv("QILBEE_URL", "")
			t.Setenv("HOME", filepath.Join(t.TempDir(), "home"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			arrange(t)
			for _, line := range withOwnID {
				if id, _ := expectExit(t, 3, line); id != "mine" {
					t.Errorf("qilbee %s reported the ID %q", line, id)
				}
			}
			for _, line := range withNewID {
				expectExit(t, 2, line)
			}
		})
	}
}

func TestAForeignReplyExitsUnknownWithTheID(t *testing.T) {
	inFolderWithTool(t)
	for _, status := range []int{200, 302, 401, 404, 413, 429} {
		serve(t, foreign(status))
		for _, line := range append(withNewID, withOwnID...) {
			expectExit(t, 3, line)
		}
	}
}

func TestARefusalAfterALostReplyOrA202ExitsUnknown(t *testing.T) {
	for _, first := range []http.HandlerFunc{
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusAccepted)
			io.WriteString(w, `{"id": "mine", "state": "running"}`)
		},
	} {
		for _, code := range []contracts.Code{contracts.Unauthenticated, contracts.NotFound, contracts.Overloaded} {
			serve(t, first, refuse(code))
			expectExit(t, 3, "call f --id mine")
		}
	}
}

func TestARefusalOfAnOwnIDSaysWhatItCovers(t *testing.T) {
	inFolderWithTool(t)
	serve(t, refuse(contracts.NoExecutor))
	expectExit(t, 2, "call f --id mine")
	expectExit(t, 3, "try f.py --id mine") // its push was refused, and the ID never sent

	serve(t, refuse(contracts.NotFound))
	expectExit(t, 2, "status mine")

	serve(t, refuse(contracts.Unauthenticated))
	if _, notes := expectExit(t, 2, "call f --id mine"); !strings.Contains(notes, "earlier request with the ID mine") {
		t.Errorf("a refused key gave: %s", notes)
	}
}
