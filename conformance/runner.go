package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
)

// parallelChecks is safe because each check has a scope and an executor of its own.
const parallelChecks = 8

// session is what the checks of one run share.
type session struct {
	Target
	// id keeps this run's names apart from those of others.
	id string
	// adminToken and strangerToken are the administrators' keys of two new tenants.
	adminToken, strangerToken string
	executors                 *http.ServeMux
	executorsURL              string
}

// Check runs the target's levels. It tells progress, if not nil, of each result as it comes.
func Check(ctx context.Context, target Target, progress func(Result)) Report {
	s := &session{Target: target, id: strings.ToLower(rand.Text())[:8], executors: http.NewServeMux()}
	s.Patience = cmp.Or(s.Patience, 90*time.Second)
	if len(s.Levels) == 0 {
		s.Levels = []Level{Core}
	}
	if s.Transport == nil {
		s.Transport = &http.Transport{DisableKeepAlives: true}
	}
	selected := filter(checks, func(c check) bool { return slices.Contains(s.Levels, c.level) })
	results := make([]Result, len(selected))
	var mu sync.Mutex
	stop, errSetUp := s.setUp(ctx, selected)
	defer stop()
	run := func(i int) {
		results[i] = s.run(ctx, selected[i], errSetUp)
		mu.Lock()
		defer mu.Unlock()
		if progress != nil {
			progress(results[i])
		}
	}

	var together errgroup.Group
	together.SetLimit(parallelChecks)
	for i, c := range selected {
		if !c.runsAlone() {
			together.Go(func() error { run(i); return nil })
		}
	}
	_ = together.Wait()
	for i, c := range selected {
		if c.runsAlone() {
			run(i)
		}
	}
	return newReport(s.Levels, results, errSetUp)
}

func (s *session) setUp(ctx context.Context, selected []check) (stop func(), err error) {
	stop = func() {}
	for _, level := range s.Levels {
		if !slices.ContainsFunc(selected, func(c check) bool { return c.level == level }) {
			return stop, fmt.Errorf("this version of the suite has no checks at the level %q", level)
		}
	}
	for _, name := range s.Only {
		if !slices.ContainsFunc(selected, func(c check) bool { return c.name == name }) {
			return stop, fmt.Errorf("there is no check %q at these levels", name)
		}
	}
	if stop, err = s.listen(ctx); err != nil {
		return stop, err
	}
	t := s.newChecker(ctx, "")
	createTenant := func(name string) string {
		return must[contracts.IssuedKey](t.operator.send("PUT /v1/tenants/"+name+"-"+s.id, nil)).Token
	}
	end := t.try(func() {
		s.adminToken = createTenant("conformance")
		s.strangerToken = createTenant("stranger")
	})
	if end.status != Passed {
		err = errors.New(end.detail)
	}
	return stop, err
}

// listen serves all the scripted executors on one port, each under a path of its own.
func (s *session) listen(ctx context.Context) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(s.Executor.Listen, "127.0.0.1:0"))
	if err != nil {
		return func() {}, fmt.Errorf("listen as an executor: %w", err)
	}
	host, port, err := net.SplitHostPort(listener.Addr().String())
	scheme := "http"
	if s.Executor.TLS != nil {
		scheme, listener = "https", tls.NewListener(listener, s.Executor.TLS)
	}
	s.executorsURL = scheme + "://" + net.JoinHostPort(cmp.Or(s.Executor.Host, host), port)
	server := &http.Server{Handler: s.executors, ReadHeaderTimeout: s.Patience, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }()
	return func() { server.Close() }, err
}

func (s *session) run(ctx context.Context, c check, errSetUp error) Result {
	result := Result{
		Name:       c.name,
		Level:      c.level,
		Guarantees: strings.Fields(c.guarantees),
		Required:   c.flags&optional == 0,
		Status:     Skipped,
	}
	t := s.newChecker(ctx, c.name)
	if c.disrupts != nil {
		t.hooks = c.disrupts(s.Target)
	}
	switch {
	case errSetUp != nil:
		result.Status, result.Detail = HarnessError, "the run could not be set up"
	case len(s.Only) > 0 && !slices.Contains(s.Only, c.name):
		result.Detail = "it was not selected"
	case c.disrupts != nil && (t.hooks.Kill == nil || t.hooks.Start == nil):
		result.Detail = "it needs hooks to kill and start a part of the target"
	default:
		start := time.Now()
		end := t.try(func() { c.run(t) })
		result.Status, result.Detail, result.Seconds = end.status, end.detail, time.Since(start).Seconds()
		t.cleanUp()
	}
	return result
}
