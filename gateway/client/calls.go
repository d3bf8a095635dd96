package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/url"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// longPoll is the most that one request asks a server to wait.
const longPoll = 30 * time.Second

// Call runs a tool at most once under id, and waits up to request.WaitMS, by
// default 30 seconds, for it to end. A tool that fails is not an error: look at
// the receipt's state, which is not final if the wait ran out.
func (c *Client) Call(ctx context.Context, id string, request contracts.CallRequest) (contracts.Receipt, error) {
	if err := contracts.CheckID(id); err != nil {
		return contracts.Receipt{}, err
	}
	// The server checks a large one, once it knows that the tool can take it.
	if len(request.Input) <= strictjson.LargeBytes || !json.Valid(request.Input) {
		if err := strictjson.Check("the input", request.Input); err != nil {
			return contracts.Receipt{}, err
		}
	}
	wait := longPoll
	if request.WaitMS != nil {
		wait = time.Duration(*request.WaitMS) * time.Millisecond
	}
	deadline := time.Now().Add(wait)
	request.WaitMS = new(min(wait, longPoll).Milliseconds())
	receipt, err := put[contracts.Receipt](ctx, c, c.scoped("invocations", id), request)
	if err != nil {
		return receipt, err
	}
	return c.await(ctx, receipt, deadline)
}

// Status returns a call's receipt, after waiting a while for it to end. Only
// contracts.NotFound means that the server has no such call.
func (c *Client) Status(ctx context.Context, id string, wait time.Duration) (contracts.Receipt, error) {
	deadline := time.Now().Add(wait)
	receipt, err := get[contracts.Receipt](ctx, c, c.scoped("invocations", id)+waitQuery(wait))
	if err != nil {
		return receipt, err
	}
	return c.await(ctx, receipt, deadline)
}

// Input returns what a call was given, whether or not it has ended.
func (c *Client) Input(ctx context.Context, id string) (contracts.CallInput, error) {
	return get[contracts.CallInput](ctx, c, c.scoped("invocations", id, "input"))
}

// AddCase adds a call's input to the cases that a tool holds. A repeat adds nothing.
func (c *Client) AddCase(
	ctx context.Context, tool string, request contracts.AddCaseRequest,
) (contracts.AddedCase, error) {
	return post[contracts.AddedCase](ctx, c, c.scoped("tools", tool, "cases"), request)
}

// Await waits a while for the call of a receipt to end. Any error is contracts.OutcomeUnknown.
func (c *Client) Await(ctx context.Context, receipt contracts.Receipt, wait time.Duration) (contracts.Receipt, error) {
	return c.await(ctx, receipt, time.Now().Add(wait))
}

// await polls a call until it is final or the deadline passes. It returns the latest receipt, even with an error.
func (c *Client) await(ctx context.Context, receipt contracts.Receipt, deadline time.Time) (contracts.Receipt, error) {
	for !receipt.State.Final() && time.Now().Before(deadline) {
		later, err := poll[contracts.Receipt](ctx, c, c.scoped("invocations", receipt.ID), time.Until(deadline))
		if err != nil {
			return receipt, err
		}
		receipt = later
	}
	return receipt, nil
}

// Cancel asks that a call stop. It has stopped only if the receipt is final.
func (c *Client) Cancel(ctx context.Context, id string) (contracts.Receipt, error) {
	return post[contracts.Receipt](ctx, c, c.scoped("invocations", id, "cancel"), nil)
}

// Resolve closes a call as abandoned, unless it has settled or is known to be running.
func (c *Client) Resolve(ctx context.Context, id, reason string) (contracts.Receipt, error) {
	request := contracts.ResolveRequest{Reason: reason}
	return post[contracts.Receipt](ctx, c, c.scoped("invocations", id, "resolve"), request)
}

// OpenCalls lists the scope's calls that are not final, oldest first.
func (c *Client) OpenCalls(ctx context.Context) iter.Seq2[contracts.Receipt, error] {
	return list[contracts.Receipt](ctx, c, c.scoped("invocations"), nil)
}

// Usage lists the scope's usage totals by tool and caller.
func (c *Client) Usage(ctx context.Context) iter.Seq2[contracts.UsageTotal, error] {
	return list[contracts.UsageTotal](ctx, c, c.scoped("usage"), nil)
}

func waitQuery(wait time.Duration) string {
	return "?wait_ms=" + strconv.FormatInt((min(max(wait, 0), longPoll)+time.Millisecond-1).Milliseconds(), 10)
}

// Calls returns a page of the settled calls, newest first. A filtered one may be short, and still have a next.
func (c *Client) Calls(
	ctx context.Context, filter contracts.CallFilter, page contracts.PageRequest,
) (contracts.Page[contracts.CallSummary], error) {
	query := url.Values{
		"tool":     {filter.Tool},
		"caller":   {filter.Caller},
		"state":    {string(filter.State)},
		"released": {strconv.FormatBool(filter.Released)},
		"cursor":   {page.Cursor},
		"limit":    {strconv.Itoa(page.Size())},
	}
	for name, at := range map[string]time.Time{"since": filter.Since, "until": filter.Until} {
		if !at.IsZero() {
			query.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	return get[contracts.Page[contracts.CallSummary]](ctx, c, c.scoped("calls")+"?"+query.Encode())
}

// LatestCalls returns the newest calls that match, reading pages until it has a limit's worth or there are no more.
func (c *Client) LatestCalls(
	ctx context.Context, filter contracts.CallFilter, limit int,
) (found contracts.Page[contracts.CallSummary], _ error) {
	for {
		page, err := c.Calls(ctx, filter, contracts.PageRequest{Cursor: found.Next, Limit: limit - len(found.Items)})
		found.Items, found.Next = append(found.Items, page.Items...), page.Next
		if err != nil || found.Next == "" || len(found.Items) >= limit {
			return found, err
		}
	}
}

// Activity counts a tool's calls and failures by the hour.
func (c *Client) Activity(ctx context.Context, tool string) (contracts.Activity, error) {
	return get[contracts.Activity](ctx, c, c.scoped("tools", tool, "activity"))
}
