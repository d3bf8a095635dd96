package workflowhttp

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// tokenLife is how long a rotated token may go unnoticed.
const tokenLife = time.Minute

// tokens are read together, so that none is sent before it is known to differ from the others.
type tokens struct {
	of     map[role]string
	readAt time.Time
}

// ReadTokens reads the three tokens now, and refuses any that is empty, malformed or shared.
func (h *Host) ReadTokens(ctx context.Context) error {
	fresh := tokens{map[role]string{}, time.Now()}
	owners := map[string]role{}
	for _, r := range roles {
		token, err := h.endpoints[r].Token(ctx)
		switch token = strings.TrimSpace(token); {
		case err != nil:
			return fmt.Errorf("the %s's token: %w", r, err)
		case token == "" || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }):
			return fmt.Errorf("the %s's token must be one word of printable ASCII", r)
		case owners[token] != "":
			return fmt.Errorf("the %s and the %s have the same token, and each needs its own", owners[token], r)
		}
		fresh.of[r], owners[token] = token, r
	}
	h.cached.Store(&fresh)
	return nil
}

// tokens renews old ones only if asked, so that an outage of the secret
// store fails the probe before an attempt, and never an attempt in the middle.
func (h *Host) tokens(ctx context.Context, renew bool) (*tokens, error) {
	if held := h.cached.Load(); held == nil || (renew && time.Since(held.readAt) > tokenLife) {
		if err := h.ReadTokens(ctx); err != nil {
			return nil, err
		}
	}
	return h.cached.Load(), nil
}

func (t *tokens) appearIn(text string) bool {
	for _, token := range t.of {
		if strings.Contains(text, token) {
			return true
		}
	}
	return false
}
