package e2e_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// terminal runs qilbee against one server, and keeps all that it printed.
type terminal struct {
	t       *testing.T
	server  client.Config
	printed bytes.Buffer
}

// pipe runs a command that must end with a status, and returns its standard output.
func (term *terminal) pipe(stdin string, status int, args ...string) string {
	term.t.Helper()
	result := must(bin.Qilbee(term.t.Context(), term.server, []byte(stdin), args...))
	term.printed.Write(slices.Concat(result.Stdout, result.Stderr))
	if result.Status != status {
		term.t.Fatalf("qilbee %q ended with %d:\n%s%s", args, result.Status, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(string(result.Stdout))
}

func (term *terminal) run(status int, args ...string) string {
	term.t.Helper()
	return term.pipe("", status, args...)
}

func decode[T any](t *testing.T, document string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(document), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func writeFile(t *testing.T, folder, name, content string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestNumpyTool(t *testing.T) {
	t.Parallel()
	term := terminal{t: t, server: startDev(t, t.TempDir()).Config}
	term.run(0, "ship", "--with", "numpy", writeFile(t, t.TempDir(), "means.py", `import numpy
def means(rows: list[list[float]]):
    """
    >>> means([[1, 2], [3, 4]])
    [2.0, 3.0]
    """
    return numpy.array(rows).mean(axis=0)
`))
	if got := term.run(0, "call", "means", `{"rows": [[1, 10], [2, 20]]}`); got != "[1.5,15.0]" {
		t.Errorf("the means are %s", got)
	}
}

const fetchTool = `# /// script
# dependencies = ["requests", "httpx"]
# ///
import os, urllib.request
import httpx, requests

def fetch(url: str, how: str):
    token = os.environ["API_TOKEN"]
    headers = {"Authorization": "Bearer " + token}
    if how == "raise":
        print("the token is", token)
        raise ValueError("bad token " + token)
    if how == "return":
        return token
    if how == "urllib":
        return urllib.request.urlopen(urllib.request.Request(url, headers=headers)).read().decode()
    return {"requests": requests, "httpx": httpx}[how].get(url, headers=headers).text
`

// trustAlso writes the system's authorities, which the package index needs, with a test server's.
func trustAlso(t *testing.T, server *httptest.Server) string {
	system := must(os.ReadFile(cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt")))
	own := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return writeFile(t, t.TempDir(), "authorities.pem", string(system)+"\n"+string(own))
}

func TestToolWithHTTPSAndARawToken(t *testing.T) {
	t.Parallel()
	first, second := "first-"+rand.Text(), "second-"+rand.Text()
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(
			w, map[string]string{"Bearer " + first: "old", "Bearer " + second: "new"}[r.Header.Get("Authorization")],
		)
	}))
	defer api.Close()
	var strayed atomic.Bool
	unlisted := httptest.NewTLSServer(
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }),
	)
	defer unlisted.Close()

	data, folder := t.TempDir(), t.TempDir()
	var serverLog bytes.Buffer
	server := must(
		pythonDev(context.Background(), io.MultiWriter(&serverLog, t.Output()), data, "--ca-file", trustAlso(t, api)),
	)
	defer server.Stop(syscall.SIGTERM)
	term := terminal{t: t, server: server.Config}
	input := func(url, how string) string { return fmt.Sprintf(`{"url": %q, "how": %q}`, url, how) }
	call := func(status int, url, how string) contracts.Receipt {
		t.Helper()
		return decode[contracts.Receipt](t, term.run(status, "call", "fetch", input(url, how), "--json"))
	}

	host := api.Listener.Addr().String()
	ship := []string{
		"ship",
		writeFile(t, folder, "fetch.py", fetchTool),
		"--allow-host",
		host,
		"--raw-secret",
		"API_TOKEN",
		"--live-eval",
	}
	writeFile(t, folder, "fetch.cases.jsonl", `{"input": `+input(api.URL, "requests")+`, "expected": "old"}`)
	term.pipe(first+"\n", 0, "secret", "set", "API_TOKEN")
	term.run(0, ship...)
	for _, library := range []string{"requests", "urllib", "httpx"} {
		if r := call(0, api.URL, library); string(r.Output) != `"old"` ||
			!slices.Equal(r.Hosts.Reached, []string{host}) {
			t.Errorf("%s gave %s, with %+v", library, r.Output, r.Hosts)
		}
		if r := call(1, unlisted.URL, library); strayed.Load() ||
			!slices.Equal(r.Hosts.Refused, []string{unlisted.Listener.Addr().String()}) {
			t.Errorf("%s on an unlisted host gave %+v", library, r.Hosts)
		}
	}

	term.pipe(second, 0, "secret", "set", "API_TOKEN")
	if r := call(0, api.URL, "requests"); string(r.Output) != `"new"` || *r.Release != 1 {
		t.Errorf("after a rotation, release %d gave %s", *r.Release, r.Output)
	}

	if r := call(1, api.URL, "raise"); !strings.Contains(r.Logs, "the token is") ||
		!strings.Contains(r.Error.Message, "bad token") {
		t.Errorf("more than the token is missing: %q, %+v", r.Logs, r.Error)
	}
	if r := call(1, api.URL, "return"); r.Error.Code != contracts.FailSecretInOutput {
		t.Errorf("returning the token gave %+v", r.Error)
	}
	leaking := writeFile(t, folder, "leaking.jsonl", `{"input": `+input(api.URL, "raise")+`, "succeeds": true}`)
	rejected := decode[contracts.Evaluation](t, term.run(1, append(ship, "--cases", leaking, "--json")...))
	for _, shown := range []string{term.run(1, "decision", "show", rejected.ID), term.run(0, "decision", "export", rejected.ID)} {
		if !strings.Contains(shown, "bad token") {
			t.Errorf("the failure is not in %s", shown)
		}
	}
	term.run(0, "audit", "--json")
	term.run(0, "secret", "list", "--json")

	server.Stop(syscall.SIGTERM)
	places := databasesIn(t, data)
	places["what qilbee printed"], places["the server's log"] = term.printed.Bytes(), serverLog.Bytes()
	for place, content := range places {
		if bytes.Contains(content, []byte(first)) || bytes.Contains(content, []byte(second)) {
			t.Errorf("a token is in %s", place)
		}
	}
}

// databasesIn reads every SQLite database under a folder, with its write-ahead log.
func databasesIn(t *testing.T, folder string) map[string][]byte {
	found := map[string][]byte{}
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content := must(os.ReadFile(path)); bytes.HasPrefix(content, []byte("SQLite format 3")) ||
				strings.HasSuffix(path, "-wal") {
				found[path] = content
			}
		}
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("no databases were read: %v", err)
	}
	return found
}

func TestWeatherExample(t *testing.T) {
	t.Parallel()
	const example = "../../docs/examples/weather/"
	service := exec.CommandContext(t.Context(), "python3", example+"service.py", "0")
	announced := must(service.StdoutPipe())
	if err := service.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { service.Wait() })
	host := strings.TrimSpace(must(bufio.NewReader(announced).ReadString('\n')))
	cases := strings.ReplaceAll(string(must(os.ReadFile(example+"weather.cases.jsonl"))), "127.0.0.1:8470", host)

	term := terminal{t: t, server: startDev(t, t.TempDir()).Config}
	term.pipe("example-token\n", 0, "secret", "set", "WEATHER_TOKEN")
	term.run(
		0, "ship", example+"weather.py", "--allow-host", host, "--secret", "WEATHER_TOKEN", "--cases",
		writeFile(t, t.TempDir(), "cases.jsonl", cases),
	)
	if got := term.run(0, "call", "weather", `{"city": "Oslo", "base_url": "http://`+host+`"}`); got != "-3.0" {
		t.Errorf("Oslo is at %s", got)
	}
}

func TestShipTwentyTools(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	for n := range 20 {
		writeFile(t, folder, fmt.Sprintf("add%d.py", n), fmt.Sprintf(`def add%[1]d(n: int) -> int:
    """Add %[1]d.

    >>> add%[1]d(0)
    %[1]d
    >>> add%[1]d(n=100)
    %[2]d
    """
    return n + %[1]d
`, n, 100+n))
	}
	term := terminal{t: t, server: startDev(t, t.TempDir()).Config}
	start := time.Now()
	printed := term.run(0, "ship", folder)
	t.Log("twenty tools took", time.Since(start))
	if strings.Count(printed, "is at release 1, on 2 cases") != 20 ||
		!strings.HasSuffix(printed, "20 of 20 tools released") {
		t.Errorf("ship printed:\n%s", printed)
	}
	if got := term.run(0, "call", "add19", `{"n": 1}`); got != "20" {
		t.Errorf("add19 gave %s", got)
	}
}
