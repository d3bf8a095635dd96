package client

import (
	"context"
	"iter"
	"net/url"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
)

// ToolsPage is one page of Tools, for a reader that must come back to its place.
func (c *Client) ToolsPage(ctx context.Context, page contracts.PageRequest) (contracts.Page[contracts.Tool], error) {
	return onePage[contracts.Tool](ctx, c, c.scoped("tools"), page)
}

// EvaluationsPage is one page of Evaluations.
func (c *Client) EvaluationsPage(
	ctx context.Context, tool string, page contracts.PageRequest,
) (contracts.Page[contracts.Evaluation], error) {
	return onePage[contracts.Evaluation](ctx, c, c.scoped("tools", tool, "evaluations"), page)
}

// FailureGroupsPage is one page of FailureGroups.
func (c *Client) FailureGroupsPage(
	ctx context.Context, page contracts.PageRequest,
) (contracts.Page[contracts.FailureGroup], error) {
	return onePage[contracts.FailureGroup](ctx, c, c.scoped("failures"), page)
}

// OpenCallsPage is one page of OpenCalls.
func (c *Client) OpenCallsPage(
	ctx context.Context, page contracts.PageRequest,
) (contracts.Page[contracts.Receipt], error) {
	return onePage[contracts.Receipt](ctx, c, c.scoped("invocations"), page)
}

// DevelopmentsPage is one page of every tool's Developments.
func (c *Client) DevelopmentsPage(
	ctx context.Context, page contracts.PageRequest,
) (contracts.Page[contracts.Development], error) {
	return onePage[contracts.Development](ctx, c, c.scoped("developments"), page)
}

func onePage[T any](
	ctx context.Context, c *Client, target string, page contracts.PageRequest,
) (contracts.Page[T], error) {
	query := url.Values{"cursor": {page.Cursor}, "limit": {strconv.Itoa(page.Size())}}
	return get[contracts.Page[T]](ctx, c, target+"?"+query.Encode())
}

// list yields the items of every page, and stops after the first error.
func list[T any](ctx context.Context, c *Client, target string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := ""; ; {
			page, err := get[contracts.Page[T]](ctx, c, target+"?cursor="+url.QueryEscape(cursor)+"&"+query.Encode())
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = page.Next; cursor == "" {
				return
			}
		}
	}
}

// Collect gathers a whole list.
func Collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
