package chaos_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"
)

// gcPercent trades memory for the processor time that a long run is short of.
const gcPercent = 400

// settings are what a part is started with.
type settings struct {
	Role, Address, Dir, Ledger string
	// Certificate and Vault are set in a full run.
	Certificate, Vault, VaultTokenFile string
	Database, Token                    string
}

// The roles.
const (
	gatewayRole  = "gateway"
	scriptedRole = "scripted"
	sandboxRole  = "sandbox"
)

// knobs are the faults that a part causes itself.
type knobs struct {
	Skew time.Duration
	// Lies is the share of commits that succeed and report failure.
	Lies float64
	// Spoil is the share of exchanges that a gateway's proxy spoils.
	Spoil float64
	// LostRequests and LostReplies are shares too.
	LostRequests, LostReplies float64
	Delay                     time.Duration
	// Refuse closes the part's connections, and refuses new ones for this long.
	Refuse time.Duration
}

var turned atomic.Pointer[knobs]

// TestMain is also the gateways and the executors. They are processes made of
// the real packages, with knobs that qilbeed must not have.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "qilbeed" {
		m.Run()
		return
	}
	go exitWith(os.Getppid())
	debug.SetGCPercent(gcPercent)
	slog.SetLogLoggerLevel(slog.LevelError)
	turned.Store(new(knobs))
	var s settings
	must(0, json.Unmarshal([]byte(os.Getenv("SETTINGS")), &s))
	switch {
	case s.Role == gatewayRole:
		serve(s, "http", gatewayPart(context.Background(), s))
	case s.Certificate == "":
		serve(s, "http", executorPart(context.Background(), s))
	default:
		serve(s, "https", executorPart(context.Background(), s))
	}
}

func exitWith(parent int) {
	for os.Getppid() == parent {
		time.Sleep(time.Second)
	}
	os.Exit(1)
}

func serve(s settings, scheme string, handler http.Handler) {
	refusals := make(chan time.Duration)
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	mux.HandleFunc("/knobs", func(w http.ResponseWriter, r *http.Request) {
		var next knobs
		must(0, json.NewDecoder(r.Body).Decode(&next))
		turned.Store(&next)
		if next.Refuse > 0 {
			w.Header().Set("Content-Length", "0")
			http.NewResponseController(w).Flush()
			refusals <- next.Refuse
		}
	})
	listener := must(net.Listen("tcp", s.Address))
	fmt.Printf(`{"url": "%s://%s"}`+"\n", scheme, s.Address)
	for {
		server := &http.Server{Handler: mux}
		if scheme == "https" {
			go server.ServeTLS(listener, s.Certificate, s.Certificate)
		} else {
			go server.Serve(listener)
		}
		length := <-refusals
		server.Close()
		time.Sleep(length)
		listener = must(net.Listen("tcp", s.Address))
	}
}
