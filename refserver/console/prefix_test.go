package console_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// visitUnder is a visitor of a host that serves the platform under a prefix, and nothing else.
func visitUnder(t *testing.T, s *qilbeetest.Server, prefix string) *visitor {
	escaped := (&url.URL{Path: prefix}).EscapedPath()
	mux := http.NewServeMux()
	mux.Handle(escaped+"/", http.StripPrefix(prefix, s.Platform))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("%s %s is outside the prefix", r.Method, r.URL)
		http.NotFound(w, r)
	})
	host := httptest.NewServer(mux)
	t.Cleanup(host.Close)
	v := visit(t, s)
	v.base = host.URL + escaped
	return v
}

var reference = regexp.MustCompile(`(method="post" )?\b(?:href|src|action)="([^"]*)"`)

// A target is where a link or a form leads, as a path under the visitor's base.
type target struct {
	path  string
	posts bool
}

func (v *visitor) targets(page reply) (found []target) {
	for _, match := range reference.FindAllStringSubmatch(page.html, -1) {
		address := must(page.Request.URL.Parse(html.UnescapeString(match[2])))
		address.Fragment = ""
		if path, ok := strings.CutPrefix(address.String(), v.base+"/"); ok {
			found = append(found, target{"/" + path, match[1] != ""})
		} else {
			v.Errorf("%s leads to %s", page.Request.URL, address)
		}
	}
	return found
}

func TestEveryLinkAndFormWorksUnderAPrefix(t *testing.T) {
	s := seed(start(t))
	v := visitUnder(t, s.Server, "/qilbee")
	link := v.get(must(s.Platform.SignInLink(t.Context(), s.Token)))
	v.targets(link)
	v.post("/sign-in", link.form()).expect(http.StatusOK, "Revisions that await review")

	// Pages that differ only in an ID or in a query's values have the same links, so a few of each kind will do.
	particulars := regexp.MustCompile(`(calls|decisions)/[^/?]+|=[^&]*`)
	seen, kinds, forms := map[string]bool{}, map[string]int{}, map[string]url.Values{}
	queue := []string{"/", scope + "/calls/headline-88", scope + "/decisions/" + s.paired}
	for ; len(queue) > 0; queue = queue[1:] {
		page := v.get(queue[0]).expect(http.StatusOK)
		for _, next := range v.targets(page) {
			switch kind := particulars.ReplaceAllString(next.path, "$1"); {
			case next.posts:
				forms[next.path] = page.form("reason", "checked")
			case !seen[next.path] && kinds[kind] < 3:
				seen[next.path] = true
				kinds[kind]++
				queue = append(queue, next.path)
			}
		}
	}
	for _, path := range []string{"/static/console.css", "/static/icon.svg", scope + "/tools/slugify/rollback", scope + "/audit"} {
		if !seen[path] {
			t.Errorf("no page leads to %s", path)
		}
	}
	v.targets(v.get("/scopes/" + learningScope + "/learning").expect(http.StatusOK))
	if marked := v.get(scope + "/calls").html; !strings.Contains(marked, `/calls" aria-current="page"`) {
		t.Error("the current section is not marked")
	}

	delete(forms, "/sign-out")
	s.cut.Store(false)
	redirected := 0
	for path, form := range forms {
		page := v.post(path, form)
		v.targets(page)
		if page.Request.Method == http.MethodGet {
			redirected++
		}
	}
	if redirected == 0 {
		t.Errorf("none of %d forms went through", len(forms))
	}
	t.Logf("%d pages and %d forms, of which %d went through", len(seen), len(forms), redirected)
	v.targets(v.post("/sign-out", nil).expect(http.StatusOK, askedForKey))
}

func TestSigningInUnderAnyPrefix(t *testing.T) {
	s, _ := startBare(t)
	for _, prefix := range []string{"/qilbee", "/a/b/c", "/scopes", "/sign-in", "/über tools", `/"><b>`, "/a;b"} {
		v := visitUnder(t, s, prefix)
		v.targets(v.get("/absent").expect(http.StatusNotFound))
		back := v.post(
			"/sign-in",
			v.get(scope+"/calls?state=failed").form("key", s.Token),
		).expect(
			http.StatusOK,
			"Sign out",
		)
		if got := back.Request.URL.String(); got != v.base+scope+"/calls?state=failed" {
			t.Errorf("under %s, signing in led to %s", prefix, got)
		}
		v.targets(back.lacks(`"><b>`))
		v.post("/sign-out", nil)
		v.get("/").expect(http.StatusOK, askedForKey)
	}
}

func TestTheCookieIsForItsPrefix(t *testing.T) {
	s, _ := startBare(t)
	cookie := func(prefix, scheme string) *http.Cookie {
		request := httptest.NewRequest(http.MethodPost, prefix+"/sign-in", strings.NewReader("key="+s.Token))
		request.Header = http.Header{
			"Content-Type":      {"application/x-www-form-urlencoded"},
			"X-Forwarded-Proto": {scheme},
		}
		answer := httptest.NewRecorder()
		http.StripPrefix(prefix, s.Platform).ServeHTTP(answer, request)
		return answer.Result().Cookies()[0]
	}
	if plain := cookie("/a", "http"); plain.Path != "/a" {
		t.Errorf("over HTTP, the cookie is %v", plain)
	}
	// A browser drops a __Host- cookie that has another path.
	if a, b := cookie("/a", "https"), cookie("/b", "https"); a.Path != "/" || !strings.HasPrefix(a.Name, "__Host-") ||
		a.Name == b.Name {
		t.Errorf("over HTTPS, two prefixes have the cookies %v and %v", a, b)
	}
}

func TestARequestCannotChooseWhereLinksLead(t *testing.T) {
	s, _ := startBare(t)
	// This host strips whatever comes before the mark, so the request chooses the prefix.
	lax := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before, _, _ := strings.Cut(r.URL.Path, "/mark")
		stripped := r.Clone(r.Context())
		stripped.URL.Path, stripped.URL.RawPath = strings.TrimPrefix(r.URL.Path, before+"/mark"), ""
		s.Platform.ServeHTTP(w, stripped)
	})
	for requested, want := range map[string]string{
		"/team/mark/":                      "/team/mark/sign-in",
		"/team/mark":                       "/team/mark/",
		"/team/mark//other.invalid":        "/team/mark/other.invalid",
		"/team/mark/../../x":               "/team/mark/x",
		"http://other.invalid/team/mark/":  "/team/mark/sign-in",
		`/\other.invalid/mark/`:            "/%5Cother.invalid/mark/sign-in",
		`/"><b>/mark/`:                     "/%22%3E%3Cb%3E/mark/sign-in",
		"/%09/other.invalid/mark/":         "/%09/other.invalid/mark/sign-in",
		"//other.invalid/mark/":            "/sign-in",
		"/%2Fother.invalid/mark/":          "/sign-in",
		"/./other.invalid/mark/":           "/sign-in",
		"/a/%2e%2e//other.invalid/mark/":   "/sign-in",
		"/team/mark/?x=//other.invalid/a/": "/team/mark/sign-in",
	} {
		request, answer := httptest.NewRequest(http.MethodGet, requested, nil), httptest.NewRecorder()
		request.Header.Set("X-Forwarded-Prefix", "//other.invalid")
		lax.ServeHTTP(answer, request)
		if got := answer.Header().Get("Location"); got != want {
			t.Errorf("%s led to %q, want %s", requested, got, want)
		}
	}
}
