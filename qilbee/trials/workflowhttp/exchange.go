package workflowhttp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode"

	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

var errEchoed = errors.New("the reply cannot be read, and repeats a token")

func get[T any](ctx context.Context, h *Host, to role, route string) (T, error) {
	return exchange[T](ctx, h, http.MethodGet, to, route, nil)
}

func post[T any](ctx context.Context, h *Host, to role, route string, message any) (none T, err error) {
	body, err := strictjson.Marshal(message)
	if err != nil {
		return none, err
	}
	if len(body) > learning.MaxMessageBytes {
		return none, fmt.Errorf("POST %s: the request is over the limit of 256 KiB", route)
	}
	return exchange[T](ctx, h, http.MethodPost, to, route, body)
}

// exchange never returns part of a reply.
func exchange[T any](
	ctx context.Context, h *Host, method string, to role, route string, body []byte,
) (none T, err error) {
	ctx, cancel := context.WithTimeout(ctx, h.timeout)
	defer cancel()
	held, err := h.tokens(ctx, method == http.MethodGet)
	if err != nil {
		return none, err
	}
	var decoded T
	reply, err := h.send(ctx, method, h.endpoints[to].URL+route, held.of[to], body)
	if err == nil {
		err = learning.Decode(reply, &decoded)
	}
	switch {
	case err == nil:
		return decoded, nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case held.appearIn(err.Error()) || held.appearIn(string(reply)):
		err = errEchoed
	default:
		err = sanitize(err)
	}
	return none, fmt.Errorf("%s %s: %w", method, route, err)
}

// send uses the transport alone, which follows no redirect.
func (h *Host) send(ctx context.Context, method, url, token string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := h.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("the host answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	reply, err := io.ReadAll(io.LimitReader(response.Body, learning.MaxMessageBytes+1))
	if len(reply) > learning.MaxMessageBytes {
		return nil, errors.New("the reply is over the limit of 256 KiB")
	}
	return reply, err
}

// sanitize keeps only an error's text, short and printable. A host may have chosen
// some of it, and must not be able to pass for one of the platform's own refusals.
func sanitize(err error) error {
	return errors.New(strings.Map(func(c rune) rune {
		if unicode.IsPrint(c) {
			return c
		}
		return unicode.ReplacementChar
	}, fmt.Sprintf("%.300s", err.Error())))
}
