package chaos_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/identity"
	"github.com/qilbee-tools/platform/executor/remote"
	"github.com/qilbee-tools/platform/executor/worker"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// TestMain is also the gateways and the executors. They are processes made of
// the real packages, with knobs that qilbeed must not have.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "qilbeed" {
		m.Run()
		return
	}
	slog.SetLogLoggerLevel(slog.LevelError)
	part, address, dir := os.Args[1], os.Args[2], os.Args[3]
	mux := http.NewServeMux()
	mux.HandleFunc("/knobs", func(_ http.ResponseWriter, r *http.Request) {
		var next knobs
		must(0, json.NewDecoder(r.Body).Decode(&next))
		turned.Store(&next)
	})
	turned.Store(new(knobs))
	mux.Handle("/", map[string]func(string) http.Handler{"gateway": gatewayPart, "executor": executorPart}[part](dir))
	listener := must(net.Listen("tcp", address))
	fmt.Printf(`{"url": "http://%s"}`+"\n", address)
	panic(http.Serve(listener, mux))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type knobs struct {
	Skew time.Duration
	// Lies is the share of commits that succeed and report failure.
	Lies float64
}

var turned atomic.Pointer[knobs]

type unreliableStore struct{ storage.Store }

func (s unreliableStore) Now(ctx context.Context) (time.Time, error) {
	now, err := s.Store.Now(ctx)
	return now.Add(turned.Load().Skew), err
}

func (s unreliableStore) Commit(ctx context.Context, change storage.Change) error {
	err := s.Store.Commit(ctx, change)
	if err == nil && rand.Float64() < turned.Load().Lies {
		return io.ErrUnexpectedEOF
	}
	return err
}

func gatewayPart(secrets string) http.Handler {
	store := must(postgres.Open(context.Background(), os.Getenv("DATABASE")))
	platform := must(refserver.New(refserver.Config{
		Store:   unreliableStore{store},
		Secrets: secretfile.Dir(secrets),
		Limits:  quota.Limits{Rate: 1e6},
	}))
	must(0, platform.TrustOperatorToken(context.Background(), os.Getenv("TOKEN")))
	return platform
}

func executorPart(dir string) http.Handler {
	w := must(worker.Open(context.Background(), worker.Config{
		Dir: dir, Slots: 32, Retention: retention, Now: func() time.Time { return time.Now().Add(turned.Load().Skew) },
		Runner: recorder{must(os.OpenFile(os.Getenv("EFFECTS"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))},
	}))
	return remote.Handler(w, identity.Dir(dir).Accepts, slog.Default())
}

// recorder stands in for the sandbox, which would make 100,000 calls take too
// long and lets a tool have no effect. It writes a line to a file as it starts, and another as its effect.
type recorder struct{ effects *os.File }

type input struct {
	ID  string        `json:"id"`
	Nap time.Duration `json:"nap"`
}

var runtime = contracts.Runtime{Name: "recorder", Digest: digest.Bytes(nil), Harness: "recorder.v1"}

func (recorder) Runtime() contracts.Runtime        { return runtime }
func (recorder) Check(contracts.ProfileSpec) error { return nil }

func (recorder) Describe(context.Context, executor.DescribeRequest) (executor.Description, error) {
	return executor.Description{
		Signature: contracts.Signature{InputSchema: []byte(`{}`), OutputSchema: []byte(`{}`)},
	}, nil
}

// Call returns the ID, and logs the source so that a receipt shows which revision ran.
func (r recorder) Call(ctx context.Context, call executor.Call) (executor.Execution, error) {
	var in input
	must(0, json.Unmarshal(call.Input, &in))
	e := executor.Execution{
		Usage: contracts.Usage{WallMS: new(in.Nap.Milliseconds()), CPUMS: new(int64), MaxRSSBytes: new(int64)},
	}
	// A replay has a live call's input, and is a call of its own.
	name := in.ID
	if id := call.Environment[executor.InvocationIDVariable]; strings.HasPrefix(id, invocation.Copies) {
		name = id
	}
	must(r.effects.WriteString("start:" + name + "\n"))
	select {
	case <-time.After(in.Nap):
		must(r.effects.WriteString(name + "\n"))
		e.Result = contracts.Result{Output: must(json.Marshal(in.ID)), Logs: call.Artifact.Source}
	case <-ctx.Done():
		e.Stopped = true
	}
	return e, nil
}
