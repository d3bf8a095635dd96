package console_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/invocation"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const scope = "/scopes/default"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type rig struct {
	*testing.T
	*qilbeetest.Server
	*executorLink
}

// An executorLink stands between the platform and its executor.
type executorLink struct {
	dispatches atomic.Int64
	// cut loses every message to the executor about a call.
	cut atomic.Bool
	// frozen leaves every message unanswered, health checks included.
	frozen atomic.Bool
}

func (l *executorLink) before(executor http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if l.frozen.Load() {
			_, _ = io.Copy(io.Discard, request.Body)
			<-request.Context().Done()
			return
		}
		if l.cut.Load() && !strings.HasSuffix(request.URL.Path, "/info") {
			panic(http.ErrAbortHandler)
		}
		if strings.HasSuffix(request.URL.Path, "/dispatch") {
			l.dispatches.Add(1)
		}
		executor.ServeHTTP(w, request)
	})
}

func start(t *testing.T) *rig { return startWith(t, refserver.Config{}) }

func startWith(t *testing.T, config refserver.Config) *rig {
	return startWithOptions(t, qilbeetest.Options{Config: config})
}

func startWithOptions(t *testing.T, options qilbeetest.Options) *rig {
	link := new(executorLink)
	options.Config.Learning, options.Between = pretendLearning(t), link.before
	r := &rig{t, qilbeetest.Start(t, options), link}
	if options.Config.Roles == nil {
		r.bePatient()
	}
	return r
}

// bePatient gives tools minutes to run, since a busy machine may stall for longer than the default limit.
func (r *rig) bePatient() {
	for _, p := range must(client.Collect(r.Client.Profiles(r.Context()))) {
		p.Spec.Limits.WallMS = 600_000
		patient := contracts.ProfileRequest{Spec: p.Spec, Default: p.Default}
		must(r.Client.CreateProfile(r.Context(), "patient-"+p.Spec.Runtime.Language(), patient))
	}
}

func (r *rig) key(subject, scope string, can ...contracts.Capability) string {
	return must(r.Client.CreateKey(
		r.Context(), subject, contracts.Grant{Subject: subject, Scopes: []string{scope}, Capabilities: can},
	)).Token
}

func (r *rig) decide(c *client.Client, tool, source, cases string) contracts.Evaluation {
	return r.propose(c, tool, source, cases, "")
}

func (r *rig) propose(c *client.Client, tool, source, cases, reason string) contracts.Evaluation {
	request := contracts.EvaluationRequest{Tool: tool, Push: &contracts.PushRequest{Source: source}, Reason: reason}
	if cases != "" {
		request.Cases = must(casefile.Parse([]byte(cases)))
	}
	return must(c.Decide(r.Context(), must(c.Evaluate(r.Context(), client.NewID(), request)), nil))
}

func (r *rig) leaveUnknown(c *client.Client, id, tool, input string) {
	r.cut.Store(true)
	must(c.Call(r.Context(), id, contracts.CallRequest{Tool: tool, Input: []byte(input), WaitMS: new(int64(100))}))
	sandboxtest.Eventually(r, "the call is in doubt", func() bool {
		return !invocation.Starting(must(c.Status(r.Context(), id, 0)), time.Now())
	})
}

// A visitor is a browser with cookies, and no more. It follows redirects.
type visitor struct {
	*testing.T
	http.Client
	base   string
	header http.Header
}

func visit(t *testing.T, s *qilbeetest.Server) *visitor {
	return &visitor{t, http.Client{Jar: must(cookiejar.New(nil))}, s.URL, http.Header{}}
}

func signedIn(t *testing.T, s *qilbeetest.Server, token string) *visitor {
	t.Helper()
	v := visit(t, s)
	v.post("/sign-in", url.Values{"key": {token}}).expect(http.StatusOK, "Sign out")
	return v
}

func (v *visitor) stayPut() *visitor {
	v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return v
}

func (v *visitor) get(path string) reply { return v.send(http.MethodGet, path, nil) }

func (v *visitor) post(path string, form url.Values) reply {
	return v.send(http.MethodPost, path, form)
}

func (v *visitor) send(method, path string, form url.Values) reply {
	request := must(http.NewRequest(method, v.base+path, strings.NewReader(form.Encode())))
	request.Header = v.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response := must(v.Do(request))
	defer response.Body.Close()
	return reply{v.T, response, string(must(io.ReadAll(response.Body)))}
}

type reply struct {
	t *testing.T
	*http.Response
	html string
}

var (
	tag    = regexp.MustCompile(`<[^>]*>`)
	hidden = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)">`)
)

func (r reply) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(r.html, ""))), " ")
}

func (r reply) expect(status int, texts ...string) reply {
	r.t.Helper()
	for _, text := range append(texts, "") {
		if r.StatusCode != status || !strings.Contains(r.text(), text) {
			r.t.Fatalf("%s answered %d, want %d with %q:\n%s", r.Request.URL.Path, r.StatusCode, status, text, r.text())
		}
	}
	return r
}

func (r reply) lacks(texts ...string) reply {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.html, text) {
			r.t.Errorf("%s has %q", r.Request.URL.Path, text)
		}
	}
	return r
}

// form has the page's hidden fields, and the given names and values.
func (r reply) form(typed ...string) url.Values {
	form := url.Values{}
	for _, field := range hidden.FindAllStringSubmatch(r.html, -1) {
		form.Set(field[1], html.UnescapeString(field[2]))
	}
	for i := 0; i < len(typed); i += 2 {
		form.Set(typed[i], typed[i+1])
	}
	return form
}
