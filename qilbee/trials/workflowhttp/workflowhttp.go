// Package workflowhttp reaches a business host by the protocol workflow_http_v1.
// It sends each request once, and after an error the host may or may not have acted.
package workflowhttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

// ID names the protocol in a configuration.
const ID = "workflow_http_v1"

const longestCallback = 30 * time.Second

// Endpoint is one role of a host.
type Endpoint struct {
	// URL ends in a slash, and is HTTPS unless its host is loopback.
	URL string
	// Token reads the role's bearer token. Its errors must not hold the token.
	Token func(context.Context) (string, error)
}

// Config says where a host's three roles are. No two may share a token.
type Config struct {
	Executor, Observer, Source Endpoint
	// Roots may sign the host's certificates: the system's unless set.
	Roots *x509.CertPool
	// Timeout bounds each request: 30 seconds unless it is set lower.
	Timeout time.Duration
}

type role string

const (
	executor role = "executor"
	observer role = "observer"
	source   role = "source"
)

var roles = []role{executor, observer, source}

// Host is a trials.Executor, Observer and PlanSource. It is safe for concurrent use.
type Host struct {
	endpoints map[role]Endpoint
	timeout   time.Duration
	transport *http.Transport
	cached    atomic.Pointer[tokens]
}

// New checks a configuration. It reads no token, and sends nothing.
func New(config Config) (*Host, error) {
	h := &Host{
		endpoints: map[role]Endpoint{executor: config.Executor, observer: config.Observer, source: config.Source},
		timeout:   cmp.Or(config.Timeout, longestCallback),
		// net/http resends a request when a reused connection fails, and at will
		// over HTTP/2, so each has an HTTP/1 connection of its own. There is no proxy.
		transport: &http.Transport{
			Protocols: new(http.Protocols), DisableKeepAlives: true, DisableCompression: true,
			TLSClientConfig: &tls.Config{RootCAs: config.Roots}, MaxResponseHeaderBytes: 64 << 10,
		},
	}
	h.transport.Protocols.SetHTTP1(true)
	if h.timeout < 0 || h.timeout > longestCallback {
		return nil, errors.New("the callback timeout must be positive, and at most 30 seconds")
	}
	for _, r := range roles {
		if err := h.endpoints[r].check(); err != nil {
			return nil, fmt.Errorf("the %s's endpoint %w", r, err)
		}
	}
	return h, nil
}

// check does not repeat the URL, which may hold a password.
func (e Endpoint) check() error {
	parsed, err := url.Parse(e.URL)
	switch {
	case err != nil || parsed.Hostname() == "" || (parsed.Scheme != "https" && parsed.Scheme != "http"):
		return errors.New("must look like https://HOST/PATH/")
	case parsed.User != nil || strings.ContainsAny(e.URL, "?#"):
		return errors.New("must have no user, password, query or fragment")
	case !strings.HasSuffix(e.URL, "/"):
		return errors.New("must end in /")
	case parsed.Scheme == "http" && !contracts.IsLoopback(parsed.Hostname()):
		return errors.New("must use https, since it is not on loopback")
	case e.Token == nil:
		return errors.New("has no token")
	}
	return nil
}

// Preflight implements trials.Executor.
func (h *Host) Preflight(ctx context.Context) (learning.Capabilities, error) {
	return get[learning.Capabilities](ctx, h, executor, "capabilities")
}

// Reset implements trials.Executor.
func (h *Host) Reset(ctx context.Context, header learning.Header) (learning.Reset, error) {
	return post[learning.Reset](ctx, h, executor, "reset", header)
}

// Decide implements trials.Executor.
func (h *Host) Decide(ctx context.Context, question learning.Question) (learning.Choice, error) {
	return post[learning.Choice](ctx, h, executor, "decide", question)
}

// Act implements trials.Executor.
func (h *Host) Act(ctx context.Context, action learning.Action, call learning.ToolCall) (learning.ToolReply, error) {
	// A model chose the action, and it is about to become a path.
	if !action.Valid() {
		return learning.ToolReply{}, fmt.Errorf("%.40q is no action", action)
	}
	return post[learning.ToolReply](ctx, h, executor, string(action), call)
}

// Finish implements trials.Executor.
func (h *Host) Finish(ctx context.Context, sealing learning.Sealing) error {
	_, err := post[json.RawMessage](ctx, h, executor, "finish", sealing)
	return err
}

// Cancel implements trials.Executor.
func (h *Host) Cancel(ctx context.Context, header learning.Header) error {
	_, err := post[json.RawMessage](ctx, h, executor, "cancel", header)
	return err
}

// Status implements trials.Executor.
func (h *Host) Status(ctx context.Context, header learning.Header) (learning.Status, error) {
	return post[learning.Status](ctx, h, executor, "status", header)
}

// Identity implements trials.Observer.
func (h *Host) Identity(ctx context.Context) (learning.ObserverControl, error) {
	return get[learning.ObserverControl](ctx, h, observer, "identity")
}

// Journal implements trials.Observer.
func (h *Host) Journal(ctx context.Context, header learning.Header) (*learning.Journal, error) {
	return post[*learning.Journal](ctx, h, observer, "journal", header)
}

// Enrollment implements trials.PlanSource.
func (h *Host) Enrollment(ctx context.Context, request learning.EnrollmentRequest) (*learning.Enrollment, error) {
	return post[*learning.Enrollment](ctx, h, source, "enrollment", request)
}
