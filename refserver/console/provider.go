package console

import (
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/signin"
)

// attemptLife is how long a person has at the identity provider.
const attemptLife = 15 * time.Minute

// startAtProvider is reached by a link, since the content policy lets no form lead to another site.
func (c *Console) startAtProvider(v *visit) error {
	query, attempt := v.r.URL.Query(), rand.Text()
	target, err := c.provider.AuthURL(v.ctx, signin.Attempt(attempt), query.Has("again"))
	if err != nil {
		return c.refuseSignIn(v, err, query.Get("next"))
	}
	kept := url.Values{"attempt": {attempt}}
	if next := query.Get("next"); ownPage.MatchString(next) && len(next) < 1<<10 {
		kept.Set("next", next)
	}
	http.SetCookie(v.w, v.attemptCookie(kept.Encode(), int(attemptLife.Seconds())))
	return v.redirect(target)
}

func (c *Console) returnFromProvider(v *visit) error {
	var kept url.Values
	if cookie, err := v.r.Cookie(v.attemptCookie("", 0).Name); err == nil {
		kept, _ = url.ParseQuery(cookie.Value)
	}
	var session signin.Session
	answer := v.r.URL.Query()
	err := c.failures.Try(v.ctx, v.r.RemoteAddr, answer.Get("code"), func() (err error) {
		session, err = c.provider.Finish(v.ctx, signin.Attempt(kept.Get("attempt")), answer)
		return err
	})
	if err == nil {
		http.SetCookie(v.w, v.attemptCookie("", -1))
		_, err = c.provider.Resume(v.ctx, session, c.api)
	}
	switch {
	case errors.Is(err, contracts.Forbidden):
		return c.showNoAccess(v, err)
	case err != nil:
		return c.refuseSignIn(v, err, kept.Get("next"))
	}
	return c.beginSession(v, credential{string(session), true}, kept.Get("next"))
}

// showNoAccess is for a person whom the provider knows, and the rules do not admit.
func (c *Console) showNoAccess(v *visit, why error) error {
	v.refusal = why
	return v.show("no-access", "You have no access", c.provider.StartURL())
}

func (v *visit) attemptCookie(value string, maxAge int) *http.Cookie {
	cookie := v.sessionCookie(value)
	cookie.Name, cookie.MaxAge = cookie.Name+"-attempt", maxAge
	return cookie
}
