package conformance

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// caller is a key at one of the target's addresses. Unlike package client, it
// repeats nothing and shows every status.
type caller struct {
	t          *checker
	url, token string
	// keyID is set for a key that the check issued.
	keyID string
	// origin, if set, makes its requests look like those of a web page.
	origin string
}

func (t *checker) as(token string) caller { return caller{t: t, url: t.URL, token: token} }

// gateways is the administrator at each of the target's addresses.
func (t *checker) gateways() []caller {
	all := []caller{t.admin}
	for _, address := range t.Replicas {
		all = append(all, caller{t: t, url: address, token: t.adminToken})
	}
	return all
}

// gateway spreads numbered requests over the gateways.
func (t *checker) gateway(i int) caller { return t.gateways()[i%(1+len(t.Replicas))] }

// lastGateway is another gateway than the administrator's, if the target has one.
func (t *checker) lastGateway() caller { return t.gateway(len(t.Replicas)) }

type answer struct {
	t       *checker
	request string
	status  int
	header  http.Header
	body    []byte
}

func (a answer) String() string {
	return fmt.Sprintf("%s answered %d %.600q", a.request, a.status, a.body)
}

// send makes a request like "GET ~/tools", where ~ is the check's scope.
func (c caller) send(request string, message any) answer {
	ctx, cancel := context.WithTimeout(c.t.ctx, 2*c.t.Patience)
	defer cancel()
	a, err := c.exchange(ctx, request, message)
	c.t.need(err, request)
	return a
}

func (c caller) get(path string) answer { return c.send("GET "+path, nil) }

// probe makes a request of a target that may accept a connection and never answer.
func (c caller) probe(request string) (answer, error) {
	ctx, cancel := context.WithTimeout(c.t.ctx, c.t.Patience/4)
	defer cancel()
	return c.exchange(ctx, request, nil)
}

func (c caller) newRequest(ctx context.Context, request string, message any) (*http.Request, error) {
	body, verbatim := message.([]byte)
	if message != nil && !verbatim {
		body = c.t.encode(message)
	}
	method, path, _ := strings.Cut(strings.Replace(request, "~", "/v1/scopes/"+c.t.scope, 1), " ")
	r, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.url, "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	if c.origin != "" {
		r.Header.Set("Origin", c.origin)
	}
	if c.token != "" {
		r.Header.Set("Authorization", "Bearer "+c.token)
	}
	return r, nil
}

func (c caller) exchange(ctx context.Context, request string, message any) (answer, error) {
	a := answer{t: c.t, request: request}
	r, err := c.newRequest(ctx, request, message)
	if err != nil {
		return a, err
	}
	response, err := c.t.Transport.RoundTrip(r)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	a.status, a.header = response.StatusCode, response.Header
	a.body, err = io.ReadAll(io.LimitReader(response.Body, 2*contracts.MaxPayloadBytes))
	return a, err
}

func (a answer) accepted() bool { return a.status == http.StatusOK || a.status == http.StatusAccepted }

// must requires that a request was accepted, and decodes the reply.
func must[T any](a answer) (reply T) {
	a.t.require(a.accepted(), "%s", a)
	err := strictjson.Unmarshal(a.body, &reply)
	a.t.require(err == nil, "%s, which cannot be read: %v", a, err)
	return reply
}

// items is must for a page of a list.
func items[T any](a answer) []T { return must[contracts.Page[T]](a).Items }

// statuses has the expected codes whose status is not 409. The suite does not ask
// package problem for them, so that a wrong status there fails the reference server.
var statuses = map[contracts.Code]int{
	contracts.InvalidRequest:  http.StatusBadRequest,
	contracts.Unauthenticated: http.StatusUnauthorized,
	contracts.Forbidden:       http.StatusForbidden,
	contracts.NotGranted:      http.StatusForbidden,
	contracts.NotFound:        http.StatusNotFound,
	contracts.LimitExceeded:   http.StatusRequestEntityTooLarge,
	contracts.InvalidInput:    http.StatusUnprocessableEntity,
	contracts.InvalidSource:   http.StatusUnprocessableEntity,
	contracts.InvalidCases:    http.StatusUnprocessableEntity,
	contracts.UnknownFile:     http.StatusUnprocessableEntity,
	contracts.UnknownPolicy:   http.StatusUnprocessableEntity,
	contracts.Overloaded:      http.StatusTooManyRequests,
}

// refused requires a refusal that a client can tell from a proxy's (I12), with a code and its status.
func (a answer) refused(code contracts.Code) {
	refusal, ok := problem.Parse(a.header, a.body)
	want := cmp.Or(statuses[code], http.StatusConflict)
	a.t.require(ok && a.status == want && refusal.Code == code, "%s; want %d with a code among [%s]", a, want, code)
	_, own := problem.Recognize(a.status, a.header, a.body)
	a.t.require(own, "%s as %q, which a client would take for a proxy's reply", a, a.header.Get("Content-Type"))
}

// deferred reports whether a request was refused for now, and may be repeated.
func (a answer) deferred() bool {
	return (a.status == http.StatusTooManyRequests || a.status == http.StatusServiceUnavailable) &&
		a.header.Get("Retry-After") != ""
}

// receipt requires the receipt of the call that the request names, under the status that goes with its state.
func (a answer) receipt() contracts.Receipt {
	receipt := must[contracts.Receipt](a)
	a.t.require(receipt.State.Final() == (a.status == http.StatusOK),
		"%s; 200 is for a final receipt, and 202 for any other", a)
	path, _, _ := strings.Cut(a.request, "?")
	path, err := url.PathUnescape(path)
	a.t.need(err, a.request)
	a.t.require(slices.Contains(strings.Split(path, "/"), receipt.ID), "%s, which is the receipt of another ID", a)
	return receipt
}

// is requires a receipt in one of the states. One that tells of no known outcome must claim nothing (I8).
func (a answer) is(states ...contracts.State) contracts.Receipt {
	receipt := a.receipt()
	a.t.require(slices.Contains(states, receipt.State), "%s; want a state among %v", a, states)
	if !receipt.State.Final() || receipt.State == contracts.StateAbandoned {
		a.t.require(receipt.Usage == contracts.Usage{} && (receipt.Output == nil || string(receipt.Output) == "null"),
			"%s, which claims an output or usage", a)
	}
	return receipt
}

// retry repeats a request for as long as it is deferred, as a client may.
func (c caller) retry(request string, message any) (a answer) {
	c.t.eventually(request+" is no longer deferred", func() bool {
		a = c.send(request, message)
		return !a.deferred()
	})
	return a
}
