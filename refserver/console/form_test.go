package console_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/problem"
	"github.com/qilbee-tools/platform/refserver/console"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

// endless is a body with no end, which counts what was read of it.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return copy(p, strings.Repeat("a", len(p))), nil
}

// postAs hands a form straight to the platform, with a visitor's cookies.
func postAs(ctx context.Context, v *visitor, s *qilbeetest.Server, path string, body io.Reader) int {
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, s.URL+path, body)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, cookie := range v.Jar.Cookies(request.URL) {
		request.AddCookie(cookie)
	}
	answer := httptest.NewRecorder()
	s.Platform.ServeHTTP(answer, request)
	return answer.Code
}

func keyOf(t *testing.T, s *qilbeetest.Server, can contracts.Capability) string {
	grant := contracts.Grant{
		Subject:      string(can),
		Scopes:       []string{"default"},
		Capabilities: []contracts.Capability{can},
	}
	return must(s.Client.CreateKey(t.Context(), string(can), grant)).Token
}

func TestOnlyACallerHasALargeFormRead(t *testing.T) {
	s, _ := startBare(t)
	stranger, reader := visit(t, s), signedIn(t, s, keyOf(t, s, contracts.CanRead))
	for _, c := range []struct {
		v            *visitor
		path         string
		status, most int
	}{
		{stranger, scope + "/call", http.StatusUnauthorized, 0},
		{stranger, scope + "/tools/f/revoke", http.StatusUnauthorized, 0},
		{stranger, "/sign-out", http.StatusSeeOther, 0},
		{stranger, "/absent", http.StatusNotFound, 0},
		{stranger, "/sign-in", http.StatusRequestEntityTooLarge, 65 << 10},
		{reader, "/scopes/other/call", http.StatusForbidden, 0},
		{reader, scope + "/call", http.StatusForbidden, 0},
		{reader, scope + "/tools/f/revoke", http.StatusRequestEntityTooLarge, 129 << 10},
	} {
		body := new(endless)
		if status := postAs(t.Context(), c.v, s, c.path, body); status != c.status || body.read > c.most {
			t.Errorf("%s answered %d after reading %d bytes", c.path, status, body.read)
		}
	}
}

func TestLargeFormsOfOneTenantTakeTurns(t *testing.T) {
	s, _ := startBare(t)
	busy := signedIn(t, s, s.Token)
	other := signedIn(t, s, must(s.Client.CreateTenant(t.Context(), "other")).Token)

	// A form of unknown length may be of the largest size.
	slow, sender := io.Pipe()
	var sent sync.WaitGroup
	sent.Go(func() { postAs(t.Context(), busy, s, scope+"/call", slow) })
	defer sent.Wait()
	defer sender.Close()
	must(io.WriteString(sender, "tool=f"))

	second := new(endless)
	if status := postAs(t.Context(), busy, s, scope+"/call", second); status != http.StatusTooManyRequests ||
		second.read > 0 {
		t.Errorf("a second large form got %d, and %d bytes of it were read", status, second.read)
	}
	busy.post(scope+"/call", url.Values{"tool": {"f"}, "id": {"a"}, "input": {"{}"}}).expect(http.StatusNotFound)
	large := `{"text": "` + strings.Repeat("a", 512<<10) + `"}`
	other.post(scope+"/call", url.Values{"tool": {"f"}, "id": {"a"}, "input": {large}}).expect(http.StatusNotFound)
}

func TestTheAPISeesTheBrowsersAddress(t *testing.T) {
	s, store := startBare(t)
	var addresses []string
	pages := console.New(
		console.Config{Store: store, API: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			addresses = append(addresses, r.RemoteAddr)
			s.Platform.ServeHTTP(w, r)
		})},
	)
	serve := func(request *http.Request) *http.Response {
		answer := httptest.NewRecorder()
		addresses = nil
		pages.ServeHTTP(answer, request)
		if len(addresses) == 0 || strings.Join(addresses, "") != strings.Repeat(request.RemoteAddr, len(addresses)) {
			t.Errorf("for %s from %s, the API saw %q", request.URL, request.RemoteAddr, addresses)
		}
		return answer.Result()
	}
	signIn := httptest.NewRequest(http.MethodPost, "/sign-in", strings.NewReader("key="+s.Token))
	signIn.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	page := httptest.NewRequest(http.MethodGet, scope+"/tools", nil)
	page.RemoteAddr = "192.0.2.2:2"
	page.AddCookie(serve(signIn).Cookies()[0])
	serve(page)
}

func TestWrongLinksAreLimitedAndASessionIsNot(t *testing.T) {
	s, _ := startBare(t)
	v := signedIn(t, s, s.Token)
	var guesses sync.WaitGroup
	var limited atomic.Bool
	for range 8 {
		guesses.Go(func() {
			for i := 0; i < 500 && !limited.Load(); i++ {
				if visit(
					t,
					s,
				).post(
					"/sign-in",
					url.Values{"link": {"a guess"}},
				).StatusCode == http.StatusTooManyRequests {
					limited.Store(true)
				}
			}
		})
	}
	guesses.Wait()
	if !limited.Load() {
		t.Error("no guess was limited")
	}
	v.get(scope + "/tools").expect(http.StatusOK)
}

func TestADamagedSessionIsReplacedAtTheNextSignIn(t *testing.T) {
	for name, damage := range map[string]any{
		"unreadable": []int{1},
		"altered":    map[string]string{"token": "AAAA", "expires_at": "2999-01-01T00:00:00Z"},
	} {
		t.Run(name, func(t *testing.T) {
			s, store := startBare(t)
			v := signedIn(t, s, s.Token)
			must(0, storage.Transact(t.Context(), store, func(tx *storage.Tx) error {
				row := must(storage.Table[any]("console_session").Scan(t.Context(), store, storage.Query{Limit: 1}))[0]
				row.Value = damage
				row.Put(tx)
				return nil
			}))
			v.get("/").expect(http.StatusOK, askedForKey)
			v.post("/sign-in", url.Values{"key": {s.Token}}).expect(http.StatusOK, "Sign out")
		})
	}
}

func TestALimitedSignInIsNotRepeated(t *testing.T) {
	_, store := startBare(t)
	asked := 0
	pages := console.New(
		console.Config{Store: store, API: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked++
			problem.From(contracts.Overloaded.Retryf("too many requests had no valid key")).ServeHTTP(w, r)
		})},
	)
	request := httptest.NewRequest(http.MethodPost, "/sign-in", strings.NewReader("key=qb_guess"))
	answer := httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if pages.ServeHTTP(answer, request); answer.Code != http.StatusTooManyRequests || asked != 1 {
		t.Errorf("signing in answered %d, after asking the API %d times", answer.Code, asked)
	}
}
