package signin

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

// Session is a person's claims, as they were at sign-in. It holds no token and
// no authority. It is not signed, so keep it where nobody else can write.
type Session string

type sessionContent struct {
	Claims claims    `json:"claims"`
	Began  time.Time `json:"began"`
}

type sessionKey struct{}

// ServesConsole reports whether there is a provider, with a client for the console.
func (p *Provider) ServesConsole() bool { return p != nil && p.config.ClientID != "" }

func (p *Provider) newSession(c claims) (Session, error) {
	content, err := json.Marshal(sessionContent{c, time.Now()})
	return Session(content), err
}

// Resume applies today's rules to a session, and returns api as that person's:
// whatever token a request to it carries, Beside's authenticator takes it for theirs.
func (p *Provider) Resume(ctx context.Context, session Session, api http.Handler) (http.Handler, error) {
	var s sessionContent
	if !p.ServesConsole() || json.Unmarshal([]byte(session), &s) != nil ||
		s.Claims.text("iss") != p.config.Issuer || !p.forConsole(s.Claims) {
		return nil, contracts.Unauthenticated.Errorf("this session is from an identity provider that is no longer used")
	}
	ends := s.Began.Add(cmp.Or(p.config.SessionLife, defaultSessionLife))
	if !time.Now().Before(ends) {
		return nil, contracts.Unauthenticated.Errorf("the session has ended")
	}
	caller, err := p.admit(ctx, s.Claims, []string{contracts.AllScopes})
	if err != nil {
		return nil, err
	}
	caller.Key, caller.ExpiresAt = bySession, ends.UTC()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), sessionKey{}, caller)))
	}), nil
}
