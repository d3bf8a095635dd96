// Package console serves the platform to people, as pages rendered on the
// server. It reads and acts only through the API, as whoever is
// signed in, so it has no authority of its own.
package console

import (
	"cmp"
	"context"
	"embed"
	"log/slog"
	"net/http"
	"net/url"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/internal/transfer"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/refserver/signin"
	"github.com/qilbee-tools/platform/storage"
)

//go:embed templates static
var files embed.FS

// Only the console's own script runs, and it cannot make markup from a string.
// So markup that did escape its quoting could do nothing.
const contentPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; script-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// Config is what a console is made of.
type Config struct {
	// API serves /v1/. It is called in this process.
	API http.Handler
	// Store keeps the sessions, and is used for nothing else.
	Store storage.Store
	// Provider, if set, signs people in. API must then authenticate with its Beside.
	Provider *signin.Provider
	// Log is slog.Default unless set.
	Log *slog.Logger
}

// Console is an http.Handler, to be served at the root of its host or behind http.StripPrefix.
type Console struct {
	api             http.Handler
	provider        *signin.Provider
	log             *slog.Logger
	sessions, links keyStore
	failures        access.FailureLimit
	callForms       transfer.Budget
	handler         http.Handler
}

// New returns a console.
func New(config Config) *Console {
	c := &Console{
		api: config.API, provider: config.Provider, log: cmp.Or(config.Log, slog.Default()),
		sessions: keyStore{config.Store, sessionKeys, sessionLife},
		links:    keyStore{config.Store, linkKeys, linkLife},
	}
	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(c.public(func(*visit) error {
		return contracts.Forbidden.Errorf("another site sent this form, so nothing was done")
	}))
	c.handler = sameOrigin.Handler(withCleanPaths(c.routes()))
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	// Under no-referrer a browser sends "Origin: null", which over plain HTTP would fail the check of our own forms.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	c.handler.ServeHTTP(w, r)
}

// SignInLink returns a path that signs one browser in with a key, within an hour. It is without any prefix.
func (c *Console) SignInLink(ctx context.Context, token string) (string, error) {
	secret, err := c.links.put(ctx, credential{text: token})
	if err != nil {
		return "", err
	}
	return signInPath + "?" + url.Values{"link": {secret}}.Encode(), nil
}

// routes are pages and small forms for those who are signed in, by their patterns.
type routes map[string]func(*visit) error

func (c *Console) routes() http.Handler {
	mux := http.NewServeMux()
	notFound := func(*visit) error { return contracts.NotFound.Errorf("there is no page at this address") }
	mux.Handle("/", c.public(notFound))
	routeStatic(mux)
	mux.Handle("GET "+signInPath, c.public(c.showSignIn))
	mux.Handle("POST "+signInPath, c.public(c.signIn))
	if c.provider.ServesConsole() {
		mux.Handle("GET "+signin.StartPath, c.public(c.startAtProvider))
		mux.Handle("GET "+signin.CallbackPath, c.public(c.returnFromProvider))
	}
	mux.Handle("POST /sign-out", c.public(c.signOut))
	c.routeLargeForms(mux)
	for _, served := range []routes{frontRoutes, toolRoutes, callRoutes, operationRoutes} {
		for pattern, serve := range served {
			mux.Handle(pattern, c.signedIn(withForm(serve)))
		}
	}
	return mux
}
