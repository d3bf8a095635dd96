package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

const (
	// progressInterval is also how long a request runs before its progress costs anything.
	progressInterval = 500 * time.Millisecond
	// maxSilence is the longest time between two notifications.
	maxSilence = 5 * time.Second
)

// reporter sends one request's progress notifications. A nil reporter sends none.
type reporter struct {
	request *sdk.CallToolRequest
	events  *client.Client
	call    atomic.Pointer[string]
	latest  atomic.Pointer[contracts.Progress]
}

// reportProgress starts a reporter if the client asked for one. Nothing is sent once stop has returned.
func (s Server) reportProgress(ctx context.Context, request *sdk.CallToolRequest) (_ *reporter, stop func()) {
	if request.Params.GetProgressToken() == nil {
		return nil, func() {}
	}
	r := &reporter{request: request, events: s.Client}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { r.run(ctx) })
	return r, func() {
		cancel()
		running.Wait()
	}
}

// follow names the call that the request waits for.
func (r *reporter) follow(id string) {
	if r != nil {
		r.call.Store(&id)
	}
}

func (r *reporter) run(ctx context.Context) {
	var listener sync.WaitGroup
	defer listener.Wait()
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	began := time.Now()
	note := sdk.ProgressNotificationParams{ProgressToken: r.request.Params.GetProgressToken(), Progress: -1}
	var sent *contracts.Progress
	var sentAt time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if id := r.call.Load(); id != nil && note.Meta == nil {
			note.Meta = sdk.Meta{"qilbee/invocation_id": *id}
			listener.Go(func() { r.listen(ctx, *id) })
		}
		latest := r.latest.Load()
		if latest == sent && time.Since(sentAt) < maxSilence {
			continue
		}
		sent, sentAt = latest, time.Now()
		report := cmp.Or(latest, new(contracts.Progress))
		// The protocol requires an increase, even when the tool has reported none.
		note.Progress = max(report.Done, 0, note.Progress+0.001, math.Nextafter(note.Progress, math.MaxFloat64))
		note.Total = report.Total
		note.Message = cmp.Or(report.Message, fmt.Sprintf("running for %.0f s", time.Since(began).Seconds()))
		if r.request.Session.NotifyProgress(ctx, new(note)) != nil {
			return
		}
	}
}

// listen keeps a call's latest report. The call may not be reserved yet.
func (r *reporter) listen(ctx context.Context, id string) {
	for {
		var last error
		for event, err := range r.events.Events(ctx, id) {
			last = err
			if event.Progress != nil {
				r.latest.Store(event.Progress)
			}
		}
		if !errors.Is(last, contracts.NotFound) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(progressInterval):
		}
	}
}
