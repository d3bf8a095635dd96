package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// Mount serves Streamable HTTP at /v1/scopes/{scope}/mcp, and leaves other paths to next. It acts
// through the API, whose budget it shares. It keeps no session, so any server can take any request.
func Mount(next, api http.Handler, budget *transfer.Budget) http.Handler {
	// The protocol requires this check, and the SDK leaves it out by default.
	var sameOrigin http.CrossOriginProtection
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scope, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v1/scopes/"), "/")
		if scope == "" || strings.TrimSuffix(rest, "/") != "mcp" {
			next.ServeHTTP(w, r)
			return
		}
		if sameOrigin.Check(r) != nil {
			refusal := contracts.Forbidden.Errorf("a page of another origin may not use this endpoint")
			problem.From(refusal).ServeHTTP(w, r)
			return
		}
		c, me, err := connect(api, r, scope)
		if err != nil {
			problem.From(err).ServeHTTP(w, r)
			return
		}
		ctx, end := budget.Open(r.Context(), me.Tenant)
		defer end()
		message, err := readMessage(ctx, r, me)
		if err != nil {
			transfer.Discard(r)
			problem.From(err).ServeHTTP(w, r)
			return
		}
		large := new(bypass)
		r = r.WithContext(context.WithValue(ctx, bypassKey{}, large))
		message = large.removeArguments(message)
		r.Body = io.NopCloser(bytes.NewReader(message))
		agent := Server{Client: c, Author: true}
		// Notifications need a stream of events. A client takes one even where it is not needed.
		wantsProgress := bytes.Contains(message, []byte(`"progressToken"`))
		server := agent.protocol()
		sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{
			Stateless:                    true,
			JSONResponse:                 !wantsProgress,
			MaxRequestBodyBytes:          maxMessageBytes,
			PropagateRequestCancellation: true,
			// That guards servers with no key, and would refuse a proxy on the same machine.
			DisableLocalhostProtection: true,
		}).ServeHTTP(w, r)
	})
}

// readMessage waits until there is room to work on a request's body, or refuses it.
func readMessage(ctx context.Context, r *http.Request, me contracts.Principal) ([]byte, error) {
	// A message is held several times over on its way through the API.
	const copies = 3
	limit := transfer.Small
	if me.Can(contracts.CanInvoke) || me.Can(contracts.CanDevelop) || me.Can(contracts.CanEvaluate) {
		limit = maxMessageBytes
	}
	reserve := func(size int) error {
		if err := contracts.CheckSize("the message", size, limit); err != nil || size <= transfer.Small {
			return err
		}
		return transfer.Resize(ctx, copies*size)
	}
	if r.ContentLength < 0 {
		message, err := transfer.Read(ctx, r.Body, r.ContentLength, limit)
		if err != nil {
			return nil, err
		}
		return message, reserve(len(message))
	}
	if err := reserve(int(r.ContentLength)); err != nil {
		return nil, err
	}
	message := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, message); err != nil {
		return nil, contracts.InvalidRequest.Errorf("the message cannot be read: %v", err)
	}
	return message, nil
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return token
}

// connect checks the key before the body is read.
func connect(api http.Handler, r *http.Request, scope string) (*client.Client, contracts.Principal, error) {
	c, err := client.Local(api, r.RemoteAddr, bearerToken(r))
	if err != nil {
		return nil, contracts.Principal{}, err
	}
	me, err := c.CheckKey(r.Context())
	if err != nil {
		return nil, me, err
	}
	if err := contracts.CheckName("scope", scope); err != nil {
		return nil, me, err
	}
	if !me.Reaches(scope) {
		return nil, me, contracts.Forbidden.Errorf("this key does not reach the scope %s", scope)
	}
	return c.InScope(scope), me, nil
}
