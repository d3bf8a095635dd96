package main

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
)

// TestMain makes the test's own binary the host, in a process that can be killed.
func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_HOST") != "" {
		main()
		return
	}
	m.Run()
}

type host struct {
	*testing.T
	dir     string
	process *exec.Cmd
	url     atomic.Value
}

func (h *host) start(args ...string) {
	h.process = exec.CommandContext(h.Context(), os.Args[0], append(args, "-dir", h.dir, "-listen", "127.0.0.1:0")...)
	h.process.Env, h.process.Stderr = append(os.Environ(), "BE_THE_HOST=1"), os.Stderr
	output, err := h.process.StdoutPipe()
	h.check(err)
	h.check(h.process.Start())
	url, err := bufio.NewReader(output).ReadString('\n')
	h.check(err)
	h.url.Store(strings.TrimSpace(url))
}

func (h *host) kill() {
	_ = h.process.Process.Kill()
	_ = h.process.Wait()
}

func (h *host) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) ask(user, method, path, body string, reply any) error {
	request, err := http.NewRequestWithContext(
		h.Context(),
		method,
		fmt.Sprint(h.url.Load(), path),
		strings.NewReader(body),
	)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer token-of-"+user)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if refusal, refused := problem.Recognize(response.StatusCode, response.Header, text); refused {
		return refusal
	}
	return json.Unmarshal(text, reply)
}

const (
	tool = `{"tool": "half", "push": {"source": "def half(n): return 60 // n"},
		"cases": [{"input": {"n": 2}, "expected": 30}]}`
	call = `{"tool": "half", "input": {"n": %d}, "wait_ms": 1000}`
)

// finish repeats a call, through any restart, until it is final.
func (h *host) finish(user, id string, n int) {
	for h.Context().Err() == nil {
		var receipt contracts.Receipt
		if h.ask(user, "PUT", "/calls/"+id, fmt.Sprintf(call, n), &receipt) == nil && receipt.State.Final() {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (h *host) totals(user, path string) (totals []contracts.UsageTotal, calls int64) {
	h.check(h.ask(user, "GET", path, "", &totals))
	for _, total := range totals {
		if total.Caller == user {
			calls += total.Calls
		}
	}
	return totals, calls
}

func TestTheLedgerEqualsUsageAfterKillsUnderLoad(t *testing.T) {
	h, names := &host{T: t, dir: t.TempDir()}, []string{"ann", "bob"}
	known := map[string]map[string]string{}
	for _, name := range names {
		known[fmt.Sprintf("%x", sha256.Sum256([]byte("token-of-"+name)))] = map[string]string{
			"name": name,
			"team": name,
		}
	}
	text, err := json.Marshal(known)
	h.check(err)
	h.check(os.WriteFile(filepath.Join(h.dir, "users.json"), text, 0o600))
	h.start("-credit", "1000000")
	var callers sync.WaitGroup
	t.Cleanup(func() { callers.Wait(); h.kill() })
	if err := h.ask("eve", "GET", "/bill", "", nil); !errors.Is(err, contracts.Unauthenticated) {
		t.Fatalf("a stranger got %v", err)
	}

	var stop atomic.Bool
	var ids atomic.Int64
	made := make([]atomic.Int64, len(names))
	for i, user := range names {
		h.check(h.ask(user, "POST", "/tools", tool, new(contracts.Release)))
		for range 3 {
			callers.Go(func() {
				for n := 0; !stop.Load() && t.Context().Err() == nil; n++ {
					h.finish(user, fmt.Sprint("call-", ids.Add(1)), n%4) // one in four fails
					made[i].Add(1)
				}
			})
		}
	}
	// Each process is killed only once it has charged for something, and so with calls and events under way.
	for kills := 0; ; kills++ {
		_, before := h.totals("ann", "/bill")
		sandboxtest.Eventually(t, "the bill grows", func() bool {
			_, now := h.totals("ann", "/bill")
			return now > before
		})
		if kills == 3 {
			break
		}
		h.kill()
		h.start("-credit", "1000000")
	}
	stop.Store(true)
	callers.Wait()

	for i, user := range names {
		sandboxtest.Eventually(t, "usage has each of "+user+"'s calls once, and the bill equals it", func() bool {
			usage, calls := h.totals(user, "/usage")
			bill, _ := h.totals(user, "/bill")
			return calls == made[i].Load() && slices.Equal(bill, usage)
		})
		bill, _ := h.totals(user, "/bill")
		t.Logf("%s: %+v", user, bill)
	}

	h.kill()
	h.start("-credit", "1")
	if err := h.ask("ann", "PUT", "/calls/more", fmt.Sprintf(call, 1), nil); !errors.Is(err, contracts.CallDeclined) {
		t.Errorf("a call past the credit got %v", err)
	}
}
