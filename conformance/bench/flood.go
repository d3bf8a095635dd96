package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

const (
	maxConnections = 4096
	// maxLateness is when a request is dropped. Sending it later still would hide that the generator fell behind.
	maxLateness = 200 * time.Millisecond
)

// flood is open-loop load: requests go out on time whether or not earlier ones were answered.
// It writes HTTP itself, because every cycle that it spends is taken from the server.
type flood struct {
	tool tool
	keys []client.Config

	open, sent, answered atomic.Int64
}

// offer sends rate requests a second, and opens a connection whenever none is free.
func (f *flood) offer(ctx context.Context, rate float64, length time.Duration) error {
	group, ctx := errgroup.WithContext(ctx)
	turns, start := make(chan struct{}), time.Now()
	for n := 0; n < int(rate*length.Seconds()) && ctx.Err() == nil; n++ {
		early := time.Until(start.Add(time.Duration(float64(n) / rate * float64(time.Second))))
		if early < -maxLateness {
			continue
		}
		time.Sleep(early)
		select {
		case turns <- struct{}{}:
		default:
			if f.open.Load() < maxConnections {
				f.open.Add(1)
				group.Go(func() error { return f.sendOnOneConnection(ctx, turns) })
			}
		}
	}
	close(turns)
	return group.Wait()
}

// sendOnOneConnection sends one request at once, and another for each turn that it takes, until the server hangs up.
func (f *flood) sendOnOneConnection(ctx context.Context, turns <-chan struct{}) error {
	defer f.open.Add(-1)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(f.keys[0].URL, "http://"))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	replies := bufio.NewReader(conn)
	for more := true; more; _, more = <-turns {
		if last, err := f.exchange(conn, replies); err != nil || last {
			return err
		}
	}
	return nil
}

func (f *flood) exchange(conn net.Conn, replies *bufio.Reader) (last bool, err error) {
	id, question := newID(), newQuestion()
	body := fmt.Sprintf(`{"tool":%q,"input":%s}`, f.tool.name, question.json())
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return false, err
	}
	const request = "PUT /v1/scopes/%s/invocations/%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n" +
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	token := f.keys[rand.IntN(len(f.keys))].Token
	_, err = fmt.Fprintf(conn, request, contracts.DefaultScope, id, conn.RemoteAddr(), token, len(body), body)
	if err != nil {
		return false, err
	}
	f.sent.Add(1)
	response, err := http.ReadResponse(replies, nil)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	var receipt contracts.Receipt
	switch status := response.StatusCode; {
	case err != nil:
		return false, err
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable, status == http.StatusAccepted:
		// Refused, or not settled.
	case status != http.StatusOK || json.Unmarshal(content, &receipt) != nil:
		return false, fmt.Errorf("the server answered %s: %.300s", response.Status, content)
	case receipt.State != contracts.StateNotStarted:
		f.answered.Add(1)
		return response.Close, f.tool.checkReceipt(id, question, receipt)
	}
	return response.Close, nil
}
