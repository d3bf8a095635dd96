package console_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

const askedForKey = "The console acts with your key"

type shiftedStore struct {
	storage.Store
	ahead atomic.Int64
}

func (s *shiftedStore) Now(ctx context.Context) (time.Time, error) {
	now, err := s.Store.Now(ctx)
	return now.Add(time.Duration(s.ahead.Load())), err
}

func startBare(t *testing.T) (*qilbeetest.Server, *shiftedStore) {
	t.Parallel()
	db := must(sqlite.Open(t.Context(), t.TempDir()+"/q.db"))
	t.Cleanup(func() { db.Close() })
	store := &shiftedStore{Store: db}
	return qilbeetest.StartWithoutExecutor(t, refserver.Config{Store: store}), store
}

func TestNeitherTheCookieNorTheStoreHoldsTheKey(t *testing.T) {
	s, store := startBare(t)
	cookie := visit(t, s).stayPut().post("/sign-in", url.Values{"key": {s.Token}}).expect(http.StatusSeeOther).Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure ||
		strings.Contains(cookie.Value, s.Token) {
		t.Errorf("the cookie is %v", cookie)
	}
	if _, err := s.Connect(t, cookie.Value, "").Me(t.Context()); !errors.Is(err, contracts.Unauthenticated) {
		t.Errorf("as a key, the cookie gave %v", err)
	}
	record := must(store.Scan(t.Context(), storage.Query{Kind: "console_session", Limit: 1}))[0]
	for _, secret := range []string{s.Token, base64.StdEncoding.EncodeToString([]byte(s.Token))[:20], cookie.Value} {
		if bytes.Contains(append(record.Value, record.ID...), []byte(secret)) {
			t.Errorf("the store has %s in %s", secret, record.Value)
		}
	}

	proxied := visit(t, s).stayPut()
	proxied.header.Set("X-Forwarded-Proto", "https")
	if cookie := proxied.post("/sign-in", url.Values{"key": {s.Token}}).Cookies()[0]; !cookie.Secure ||
		!strings.HasPrefix(cookie.Name, "__Host-") {
		t.Errorf("over HTTPS, the cookie is %v", cookie)
	}
}

func TestASessionHoldsOnEveryServerUntilSignOut(t *testing.T) {
	s, _ := startBare(t)
	v := signedIn(t, s, s.Token)
	// As behind a load balancer, the second server is reached under the first one's name.
	second := qilbeetest.StartWithoutExecutor(t, refserver.Config{Store: s.Config.Store})
	copied := visit(t, s)
	copied.Jar.SetCookies(must(url.Parse(s.URL)), v.Jar.Cookies(must(url.Parse(s.URL))))
	copied.Transport = &http.Transport{Proxy: http.ProxyURL(must(url.Parse(second.URL)))}
	copied.get("/").expect(http.StatusOK, "No tools in default yet")

	v.post("/sign-out", nil).expect(http.StatusOK, askedForKey)
	copied.get("/").expect(http.StatusOK, askedForKey)
}

func TestASessionEndsWithItsKeyOrItsTime(t *testing.T) {
	s, store := startBare(t)
	grant := contracts.Grant{
		Subject:      "reader",
		Scopes:       []string{"billing"},
		Capabilities: []contracts.Capability{contracts.CanRead},
	}
	reader := signedIn(t, s, must(s.Client.CreateKey(t.Context(), "reader", grant)).Token)
	operator := signedIn(t, s, s.Token)
	reader.get("/").expect(http.StatusOK, "No tools in billing yet")
	must(s.Client.RevokeKey(t.Context(), "reader"))
	reader.get("/").expect(http.StatusOK, askedForKey)

	operator.get("/?scope=other").expect(http.StatusOK, "No tools in other yet")
	store.ahead.Store(int64(12 * time.Hour))
	operator.get("/").expect(http.StatusOK, askedForKey)
}

func TestALinkWorksOnceAndExpires(t *testing.T) {
	s, store := startBare(t)
	link := must(s.Platform.SignInLink(t.Context(), s.Token))
	visit(t, s).get(link) // a preview
	form := visit(t, s).get(link).expect(http.StatusOK, "Open the console").lacks(s.Token).form()

	asCookie := visit(t, s)
	address := must(url.Parse(s.URL))
	asCookie.Jar.SetCookies(address, []*http.Cookie{{Name: "qilbee" + address.Port(), Value: form.Get("link")}})
	asCookie.get("/").expect(http.StatusOK, askedForKey)

	var admitted atomic.Int64
	var racers sync.WaitGroup
	for range 6 {
		racers.Go(func() {
			if visit(t, s).post("/sign-in", form).StatusCode == http.StatusOK {
				admitted.Add(1)
			}
		})
	}
	if racers.Wait(); admitted.Load() != 1 {
		t.Errorf("one link signed %d browsers in", admitted.Load())
	}

	late := visit(t, s)
	form = late.get(must(s.Platform.SignInLink(t.Context(), s.Token))).form()
	store.ahead.Store(int64(time.Hour))
	late.post("/sign-in", form).expect(http.StatusUnauthorized, "has been used, or has expired", askedForKey)
}

func TestSignInRefusesBadKeysAndReturnsOnlyToTheConsole(t *testing.T) {
	s, _ := startBare(t)
	for key, status := range map[string]int{"": 401, "qb_nothing": 401, "qb_a\nb\x00": 401, strings.Repeat("k", 1<<17): 413} {
		if got := visit(
			t,
			s,
		).post(
			"/sign-in",
			url.Values{"key": {key}},
		).expect(
			status,
		).lacks(
			"qb_",
		); len(
			got.Cookies(),
		) > 0 {
			t.Errorf("the key %.20q got a cookie", key)
		}
	}

	v := visit(t, s)
	back := v.post("/sign-in", v.get(scope+"/calls?state=failed").form("key", s.Token))
	if got := back.Request.URL.RequestURI(); got != scope+"/calls?state=failed" {
		t.Errorf("signing in led to %s", got)
	}
	v.stayPut()
	for _, next := range []string{"https://other.invalid/", "//other.invalid", `/\other.invalid`, `/scopes/../\other.invalid`, "/scopes/a/../..//other.invalid", "/scopes/a\n"} {
		if got := v.post("/sign-in", url.Values{"key": {s.Token}, "next": {next}}).Header.Get("Location"); got != "/" {
			t.Errorf("%q led to %s", next, got)
		}
	}
}

func TestOtherSitesCannotPost(t *testing.T) {
	s, _ := startBare(t)
	v := signedIn(t, s, s.Token)
	for _, v.header = range []http.Header{{"Sec-Fetch-Site": {"cross-site"}}, {"Sec-Fetch-Site": {"same-site"}}, {"Origin": {"http://other.invalid"}}, {"Origin": {"null"}}} {
		for _, path := range []string{"/sign-in", "/sign-out", scope + "/call", scope + "/tools/f/rollback", scope + "/tools/f/revoke", scope + "/decisions/d/publish", scope + "/calls/c/resolve"} {
			v.post(path, url.Values{"key": {s.Token}}).expect(http.StatusForbidden, "another site sent this form")
		}
		v.get("/").expect(http.StatusOK, "Sign out")
	}
}

func TestEveryAnswerCarriesTheHeaders(t *testing.T) {
	s, _ := startBare(t)
	v := signedIn(t, s, s.Token).stayPut()
	for path, status := range map[string]int{
		"/": 303, "/sign-in": 200, "/static/console.css": 200, "/static/": 404, "/templates/layout.html": 404, scope + "/tools": 200,
		scope + "/tools/absent": 404, scope + "/tools/%00": 400, "/scopes/no%20name/tools": 400, scope + "/audit?cursor=%01": 400, scope + "/calls?tool=%zz": 400,
	} {
		header := v.get(path).expect(status).Header
		for name, want := range map[string]string{
			"Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; script-src 'self'; connect-src 'self'; " +
				"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
			"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
		} {
			if got := header.Get(name); got != want {
				t.Errorf("%s has %s: %s", path, name, got)
			}
		}
	}
	v.get("/v1/me").expect(http.StatusUnauthorized) // the API takes no cookie
}

func TestOnlyTheAPIRoleServesIt(t *testing.T) {
	t.Parallel()
	s := qilbeetest.StartWithoutExecutor(t, refserver.Config{Roles: []refserver.Role{refserver.RoleGateway}})
	visit(t, s).get("/sign-in").expect(http.StatusNotFound, "there is no route")

	s = qilbeetest.StartWithoutExecutor(t, refserver.Config{Roles: []refserver.Role{refserver.RoleAPI}})
	v := signedIn(t, s, s.Token)
	v.get(scope + "/calls").expect(http.StatusOK)
	v.get(scope+"/unknown").expect(http.StatusOK, "No outcome is in doubt")
}

func TestTheAuditLogIsPaged(t *testing.T) {
	s, _ := startBare(t)
	for range 60 {
		must(s.Client.CreateKey(t.Context(), client.NewID(), contracts.Grant{
			Subject:      "job",
			Scopes:       []string{"a"},
			Capabilities: []contracts.Capability{contracts.CanRead},
		}))
	}
	v := signedIn(t, s, s.Token)
	_, next, _ := strings.Cut(v.get(scope+"/audit").html, `rel="next" href="`)
	next, _, _ = strings.Cut(next, `"`)
	v.get(next).expect(http.StatusOK, "key.create", "First page").lacks("Next page")
}
