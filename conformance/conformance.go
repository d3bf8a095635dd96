// Package conformance checks any implementation of Qilbee from outside, against
// docs/spec.md. It speaks only the HTTP API and the executor protocol, brings
// its own executor, and reads no message's text.
//
// A run leaves two tenants, some profiles and some retired executors behind,
// and its hooks kill servers, so point it at a deployment made for the purpose.
package conformance

import (
	"context"
	"crypto/tls"
	"net/http"
	"testing"
	"time"
)

// Level is a set of checks that an implementation can claim.
type Level string

// The levels. Core stands alone, and each other builds on it.
const (
	Core Level = "core"
	// Python uses the target's own executor, under its default profile.
	Python      Level = "python"
	Paired      Level = "paired"
	Composition Level = "composition"
	Development Level = "development"
	Learning    Level = "learning"
	MCP         Level = "mcp"
	Files       Level = "files"
	Effects     Level = "effects"
	// Traffic is what a platform learns from live calls.
	Traffic Level = "traffic"
)

// Target is a running implementation. URL and Token are required.
type Target struct {
	// URL serves every route. Replicas are further gateways of the same platform.
	URL      string
	Replicas []string
	// Token is a key of the operator's tenant, with tenant_admin and executor_admin.
	Token string
	// Transport, if set, is how to reach the URLs.
	Transport http.RoundTripper

	// Levels is Core unless set. Only, if set, names the checks to run, and the rest are skipped.
	Levels []Level
	Only   []string
	// Patience is how long the target gets to reach a state that the specification requires: 90 seconds unless set.
	Patience time.Duration

	Executor Endpoint
	// Gateway is every server behind URL and Replicas, which must come back at
	// the same addresses. Core cannot pass without it, nor Python without RealExecutor.
	Gateway, RealExecutor, Database Hooks
}

// Endpoint is where the suite's own executor listens.
type Endpoint struct {
	// Listen is a free port on loopback unless set.
	Listen string
	// Host is the name or address by which the target reaches it, if not the one listened on.
	Host string
	// TLS is needed off loopback, with a certificate that the target trusts.
	TLS *tls.Config
}

// Hooks crash and restart one part of the target. Kill must give it no chance
// to clean up. The suite itself waits for the part to be ready after Start.
type Hooks struct {
	Kill, Start func(context.Context) error
}

// Run checks a target, with a subtest for each check. The test fails unless the report's verdict is Passed.
func Run(t *testing.T, target Target) {
	t.Helper()
	report := Check(t.Context(), target, nil)
	for _, result := range report.Results {
		t.Run(string(result.Level)+"/"+result.Name, func(t *testing.T) {
			switch {
			case result.Status == Skipped && !result.Required:
				t.Skip(result.Detail)
			case result.Status != Passed:
				t.Errorf("%s: %s", result.Status, result.Detail)
			}
		})
	}
	if report.Verdict != Passed {
		t.Errorf("the verdict is %s: %s", report.Verdict, report.Summary())
	}
}
