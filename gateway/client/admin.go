package client

import (
	"context"
	"iter"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Me says whose key the client has.
func (c *Client) Me(ctx context.Context) (contracts.Principal, error) {
	return get[contracts.Principal](ctx, c, path("me"))
}

// CreateKey issues a key. If the key existed, the answer has no token.
func (c *Client) CreateKey(ctx context.Context, id string, grant contracts.Grant) (contracts.IssuedKey, error) {
	return put[contracts.IssuedKey](ctx, c, path("keys", id), grant)
}

// RotateKey replaces a key. If that had been done, the answer has no token.
func (c *Client) RotateKey(
	ctx context.Context, id string, request contracts.RotateRequest,
) (contracts.IssuedKey, error) {
	return post[contracts.IssuedKey](ctx, c, path("keys", id, "rotate"), request)
}

// RevokeKey revokes a key permanently.
func (c *Client) RevokeKey(ctx context.Context, id string) (contracts.Key, error) {
	return post[contracts.Key](ctx, c, path("keys", id, "revoke"), nil)
}

// Keys lists the tenant's keys.
func (c *Client) Keys(ctx context.Context) iter.Seq2[contracts.Key, error] {
	return list[contracts.Key](ctx, c, path("keys"), nil)
}

// CreateTenant creates a tenant and its first key. If the tenant existed, the answer has no token.
func (c *Client) CreateTenant(ctx context.Context, name string) (contracts.IssuedKey, error) {
	return put[contracts.IssuedKey](ctx, c, path("tenants", name), nil)
}

// Tenants lists the tenants.
func (c *Client) Tenants(ctx context.Context) iter.Seq2[contracts.Tenant, error] {
	return list[contracts.Tenant](ctx, c, path("tenants"), nil)
}

// CreateProfile creates an immutable profile.
func (c *Client) CreateProfile(
	ctx context.Context, name string, request contracts.ProfileRequest,
) (contracts.Profile, error) {
	return put[contracts.Profile](ctx, c, path("profiles", name), request)
}

// Profiles lists the profiles.
func (c *Client) Profiles(ctx context.Context) iter.Seq2[contracts.Profile, error] {
	return list[contracts.Profile](ctx, c, path("profiles"), nil)
}

// Move retires profiles and starts moving their tools, once for this id.
func (c *Client) Move(ctx context.Context, id string, request contracts.MoveRequest) (contracts.Move, error) {
	return put[contracts.Move](ctx, c, path("moves", id), request)
}

// MoveStatus reads a move, after waiting for it to finish: for at most wait, and at most 30 seconds.
func (c *Client) MoveStatus(ctx context.Context, id string, wait time.Duration) (contracts.Move, error) {
	return get[contracts.Move](ctx, c, path("moves", id)+waitQuery(wait))
}

// MoveOutcomes lists the tools that a move has moved or left behind.
func (c *Client) MoveOutcomes(ctx context.Context, id string) iter.Seq2[contracts.MoveOutcome, error] {
	return list[contracts.MoveOutcome](ctx, c, path("moves", id, "outcomes"), nil)
}

// RegisterExecutor has the server probe an executor, and pin its key and runtime.
func (c *Client) RegisterExecutor(
	ctx context.Context, name string, request contracts.ExecutorRequest,
) (contracts.ExecutorStatus, error) {
	return put[contracts.ExecutorStatus](ctx, c, path("executors", name), request)
}

// JoinExecutor registers the executor of a pod. It sends that pod's token in place of the client's key.
func (c *Client) JoinExecutor(
	ctx context.Context, podToken string, request contracts.JoinRequest,
) (contracts.ExecutorStatus, error) {
	asPod := *c
	asPod.config.Token, asPod.generatedIDs = podToken, true
	return post[contracts.ExecutorStatus](ctx, &asPod, path("join"), request)
}

// SetExecutorState drains, resumes or retires an executor.
func (c *Client) SetExecutorState(
	ctx context.Context, name string, request contracts.ExecutorStateRequest,
) (contracts.ExecutorStatus, error) {
	return put[contracts.ExecutorStatus](ctx, c, path("executors", name, "state"), request)
}

// Executors lists the registered executors, with their health as one server sees it.
func (c *Client) Executors(ctx context.Context) iter.Seq2[contracts.ExecutorStatus, error] {
	return list[contracts.ExecutorStatus](ctx, c, path("executors"), nil)
}
