// Package exchange answers a call's HTTP requests from a case, and records those of a real call
// so that they can become one (E6). It opens no connection itself.
package exchange

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
)

var (
	// ErrReset is the answer of an exchange that has a broken connection.
	ErrReset = errors.New("the case resets this connection")
	// ErrUnexpected is wrapped, with the reason, for a request that no exchange answers.
	ErrUnexpected = errors.New("the case does not expect this request")
)

const (
	maxUnexpected = 5
	// maxBodiesHeld bounds the memory that a tool's concurrent requests take.
	maxBodiesHeld = 4
)

// Player is an http.RoundTripper that answers requests with absolute URLs from a case's exchanges.
type Player struct {
	bodySlots chan struct{}

	mu         sync.Mutex
	expected   []expectation
	answered   []int
	unexpected []contracts.UnexpectedRequest
}

// NewPlayer takes a case's exchanges, and the positions of those that earlier calls of the same tree have used.
func NewPlayer(exchanges []contracts.Exchange, answered []int) *Player {
	p := &Player{bodySlots: make(chan struct{}, maxBodiesHeld), expected: make([]expectation, len(exchanges))}
	for i, exchange := range exchanges {
		p.expected[i] = newExpectation(exchange)
		p.expected[i].used = slices.Contains(answered, i)
	}
	return p
}

// RoundTrip answers with the first unused exchange that matches. If all are used, a GET or HEAD gets
// the last again. An exchange with a timeout blocks until the request's context ends.
func (p *Player) RoundTrip(r *http.Request) (*http.Response, error) {
	answer, err := p.answer(r)
	switch {
	case err != nil:
		return nil, err
	case answer.Error == contracts.ExchangeReset:
		return nil, ErrReset
	case answer.Error == contracts.ExchangeTimeout:
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return newResponse(r, answer), nil
}

// Refuse notes as unexpected a connection that is not HTTP, or is to a host that is not granted.
func (p *Player) Refuse(host, reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	made := contracts.ExchangeRequest{Method: http.MethodConnect, URL: cut(host, maxShownBytes)}
	p.note(contracts.UnexpectedRequest{Made: made, Reason: cut(reason, maxShownBytes)})
}

// Report gives the fields of a contracts.Playback, for this call's own requests.
func (p *Player) Report() (answered []int, unexpected []contracts.UnexpectedRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(slices.Values(p.answered)), slices.Clone(p.unexpected)
}

func (p *Player) answer(r *http.Request) (contracts.ExchangeResponse, error) {
	if r.Body != nil && r.Body != http.NoBody {
		defer r.Body.Close()
		select {
		case p.bodySlots <- struct{}{}:
			defer func() { <-p.bodySlots }()
		case <-r.Context().Done():
			return contracts.ExchangeResponse{}, r.Context().Err()
		}
	}
	made := readRequest(r)

	p.mu.Lock()
	defer p.mu.Unlock()
	position, difference := p.find(made)
	if difference == "" {
		p.expected[position].used = true
		if !slices.Contains(p.answered, position) {
			p.answered = append(p.answered, position)
		}
		return p.expected[position].Response, nil
	}
	unexpected := contracts.UnexpectedRequest{Made: made.shown(nil), Reason: difference}
	if position >= 0 {
		unexpected.Made, unexpected.Nearest = made.shown(p.expected[position].Request.Headers), &position
	}
	p.note(unexpected)
	return contracts.ExchangeResponse{}, fmt.Errorf("%w: %s", ErrUnexpected, difference)
}

// find gives the exchange that answers a request. Otherwise it gives the nearest, or -1, and what is wrong.
func (p *Player) find(made *request) (position int, difference string) {
	position, difference = -1, "the case has no requests"
	lastUsed, best := -1, -1
	for i, expected := range p.expected {
		likeness, differs := expected.compare(made)
		switch {
		case differs == "" && !expected.used:
			return i, ""
		case differs == "":
			lastUsed = i
		case likeness > best || (likeness == best && p.expected[position].used && !expected.used):
			position, difference, best = i, differs, likeness
		}
	}
	switch {
	case lastUsed < 0:
		return position, difference
	case p.expected[lastUsed].Request.HasEffect():
		return lastUsed, "it has an effect, and was made more times than the case has it"
	}
	return lastUsed, ""
}

func (p *Player) note(unexpected contracts.UnexpectedRequest) {
	if len(p.unexpected) < maxUnexpected {
		p.unexpected = append(p.unexpected, unexpected)
	}
}

func newResponse(r *http.Request, answer contracts.ExchangeResponse) *http.Response {
	header, body := http.Header{}, answer.Bytes()
	switch {
	case answer.JSON != nil:
		header.Set("Content-Type", jsonType)
	case answer.Text != "":
		header.Set("Content-Type", "text/plain; charset=utf-8")
	case len(body) > 0:
		header.Set("Content-Type", "application/octet-stream")
	}
	for name, value := range answer.Headers {
		header.Set(name, value)
	}
	// Headers that were copied from a real reply need not fit the body as the case has it.
	header.Del("Transfer-Encoding")
	length, err := strconv.ParseUint(header.Get("Content-Length"), 10, 63)
	if r.Method != http.MethodHead || err != nil {
		length = uint64(len(body))
	}
	header.Set("Content-Length", strconv.FormatUint(length, 10))
	if r.Method == http.MethodHead {
		body = nil
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", answer.Status, http.StatusText(answer.Status)), StatusCode: answer.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: header, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(length), Request: r,
	}
}
