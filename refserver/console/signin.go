package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/signin"
)

const signInPath = "/sign-in"

// ownPage admits nothing that a browser could read as another host, such as a second slash or a backslash.
var ownPage = regexp.MustCompile(`^/scopes(/[\w][\w.:%-]*)+(\?[\w.:%&=+-]*)?$`)

type signInPage struct{ Link, Next, Provider string }

// showSignIn does not use a link up: a preview in a chat or a terminal would do that for its owner.
func (c *Console) showSignIn(v *visit) error {
	query := v.r.URL.Query()
	return c.showSignInPage(v, signInPage{Link: query.Get("link"), Next: query.Get("next")})
}

func (c *Console) refuseSignIn(v *visit, why error, next string) error {
	v.refusal = why
	return c.showSignInPage(v, signInPage{Next: next})
}

func (c *Console) showSignInPage(v *visit, page signInPage) error {
	if c.provider.ServesConsole() {
		page.Provider = c.provider.StartURL()
	}
	return v.show("sign-in", "Sign in", page)
}

func (c *Console) signIn(v *visit) error {
	if err := v.readForm(maxSignInForm); err != nil {
		return err
	}
	token, err := c.submittedKey(v)
	if err != nil {
		return c.refuseSignIn(v, err, v.Field("next"))
	}
	return c.beginSession(v, credential{text: token}, v.Field("next"))
}

// beginSession replaces the browser's session, if it has one, and sends it to the page that it wanted.
func (c *Console) beginSession(v *visit, held credential, next string) error {
	secret, err := c.sessions.put(v.ctx, held)
	if err != nil {
		return err
	}
	if _, err := c.sessions.take(v.ctx, v.sessionSecret()); err != nil && !errors.Is(err, contracts.Unauthenticated) {
		return err
	}
	http.SetCookie(v.w, v.sessionCookie(secret))
	if ownPage.MatchString(next) {
		return v.redirect(v.Prefix + next)
	}
	return v.redirect(v.Prefix + "/")
}

// submittedKey returns the key that was pasted, or that a link stands for, if the API knows it.
func (c *Console) submittedKey(v *visit) (token string, err error) {
	token = strings.TrimSpace(v.r.PostForm.Get("key"))
	if link := v.r.PostForm.Get("link"); link != "" {
		held, err := c.lookUpKey(v, link, c.links.take)
		if err != nil {
			return "", err
		}
		token = held.text
	}
	if token == "" {
		return "", contracts.Unauthenticated.Errorf("paste a key to sign in")
	}
	api, err := client.Local(c.api, v.r.RemoteAddr, token)
	if err == nil {
		_, err = api.CheckKey(v.ctx)
	}
	return token, err
}

func (c *Console) signOut(v *visit) error {
	_, err := c.lookUpKey(v, v.sessionSecret(), c.sessions.take)
	if err != nil && !errors.Is(err, contracts.Unauthenticated) {
		return err
	}
	cookie := v.sessionCookie("")
	cookie.MaxAge = -1
	http.SetCookie(v.w, cookie)
	return v.redirect(v.Prefix + signInPath)
}

// lookUpKey reads the key that a session's or a link's secret stands for, within the limit on wrong ones.
func (c *Console) lookUpKey(
	v *visit, secret string, read func(context.Context, string) (credential, error),
) (held credential, err error) {
	if secret == "" {
		return held, contracts.Unauthenticated.Errorf("nobody is signed in")
	}
	err = c.failures.Try(v.ctx, v.r.RemoteAddr, secret, func() (err error) {
		held, err = read(v.ctx, secret)
		return err
	})
	return held, err
}

// signedIn serves a page that needs a key.
// The API is asked about the key each time, so a revocation ends the session (I10).
// Likewise the rules are applied to a person's claims each time.
func (c *Console) signedIn(serve func(*visit) error) http.Handler {
	return c.public(func(v *visit) error {
		held, err := c.lookUpKey(v, v.sessionSecret(), c.sessions.get)
		api, token := c.api, held.text
		if err == nil && held.person {
			token = v.sessionSecret()
			api, err = c.provider.Resume(v.ctx, signin.Session(held.text), c.api)
			if errors.Is(err, contracts.Forbidden) {
				return c.showNoAccess(v, err)
			}
		}
		if err == nil {
			err = v.identify(api, token)
		}
		switch {
		case err == nil:
			return serve(v)
		case !errors.Is(err, contracts.Unauthenticated):
			return err
		case v.r.Method == http.MethodPost:
			return offerToResend(v)
		case v.r.URL.Path != "/":
			return v.redirect(v.Prefix + signInPath + "?" + url.Values{"next": {v.r.URL.RequestURI()}}.Encode())
		}
		return v.redirect(v.Prefix + signInPath)
	})
}

func (v *visit) sessionSecret() string {
	cookie, err := v.r.Cookie(v.sessionCookie("").Name)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// sessionCookie is named for its port and prefix, since two consoles on one host would sign each other out.
func (v *visit) sessionCookie(secret string) *http.Cookie {
	scheme, _, _ := strings.Cut(v.r.Header.Get("X-Forwarded-Proto"), ",")
	cookie := &http.Cookie{
		Name: "qilbee" + (&url.URL{Host: v.r.Host}).Port(), Value: secret, Path: "/",
		MaxAge: int(sessionLife.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.TLS != nil || strings.EqualFold(strings.TrimSpace(scheme), "https"),
	}
	if v.Prefix != "" {
		cookie.Name += "-" + digest.Bytes([]byte(v.Prefix)).Short()
	}
	switch {
	case cookie.Secure:
		cookie.Name = "__Host-" + cookie.Name // which no other subdomain can set, and whose path must be /
	case v.Prefix != "" && !strings.ContainsAny(v.Prefix, ";%"):
		// A path cannot hold a semicolon, and clients differ over escapes.
		cookie.Path = v.Prefix
	}
	return cookie
}
