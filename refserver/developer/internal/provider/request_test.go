package provider_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/refserver/developer"
	"github.com/qilbee-tools/platform/refserver/developer/modeltest"
)

func TestRequestsCarryThePromptAndTheCurrentKey(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker) {
		server := modeltest.Start(t, modeltest.Turn{}, modeltest.Turn{})
		var current string
		generator := m.generator(t, m.url(server), func(context.Context) (string, error) { return current + "\n", nil })
		for i := range 2 {
			current = fmt.Sprint(key, i)
			if _, err := generator.Generate(t.Context(), prompt); err != nil {
				t.Fatal(err)
			}
			got := server.Requests()[i]
			if got.Key != current || got.Prompt != prompt.System+"\n"+prompt.User ||
				got.MaxTokens != prompt.MaxOutputTokens ||
				!strings.Contains(string(got.Body), fmt.Sprintf(`"model":%q`, generator.Model())) ||
				generator.Model() != "chosen" {
				t.Errorf("sent %s with the key %q", got.Body, got.Key)
			}
		}
	})
}

func TestTheEnvironmentIsIgnored(t *testing.T) {
	elsewhere := modeltest.Start(t)
	for _, prefix := range []string{"ANTHROPIC_", "OPENAI_"} {
		for _, name := range []string{"API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "PROFILE"} {
			t.Setenv(prefix+name, "ambient")
		}
		t.Setenv(prefix+"CUSTOM_HEADERS", "X-Extra: ambient")
		t.Setenv(prefix+"BASE_URL", elsewhere.OpenAIURL)
	}
	eachMaker(t, func(t *testing.T, m maker) {
		reply, err := m.askHandler(t, nil, func(w http.ResponseWriter, r *http.Request) {
			for name, values := range r.Header {
				if name == "Authorization" || name == "X-Api-Key" || strings.Contains(name, "Idempotency") ||
					strings.Contains(values[0], "ambient") {
					t.Errorf("sent %s: %q", name, values)
				}
			}
			respond(200, bothReplies+`}`)(w, r)
		})
		expect(t, "complete: ok, unknown tokens", reply, err)
	})
}

func TestNewChecksTheURL(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker) {
		for _, c := range []struct {
			url string
			key keyFunc
			ok  bool
		}{
			{"", fixedKey, true},
			{"https://models.example", fixedKey, true},
			{"http://localhost:8000", fixedKey, true},
			{"http://[::1]:8000", fixedKey, true},
			{"http://models.example", nil, true},
			{"http://models.example", fixedKey, false},
			{"http://me:" + key + "@models.example", nil, false},
			{"https://models.example?key=" + key, nil, false},
			{"localhost:8000", nil, false},
		} {
			if _, err := m.new(c.url, c.key); (err == nil) != c.ok || strings.Contains(fmt.Sprint(err), key) {
				t.Errorf("%q: got %v, want it accepted: %v", c.url, err, c.ok)
			}
		}
	})
}

func TestWhatWasNeverSentIsRejected(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker) {
		server := modeltest.Start(t, modeltest.Turn{})
		untrusted := httptest.NewTLSServer(http.NotFoundHandler())
		defer untrusted.Close()
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		sealed := func(context.Context) (string, error) { return "", errors.New("sealed") }

		for reason, c := range map[string]struct {
			ctx    context.Context
			url    string
			key    keyFunc
			prompt developer.Prompt
		}{
			"certificate":            {t.Context(), untrusted.URL, fixedKey, prompt},
			"sealed":                 {t.Context(), m.url(server), sealed, prompt},
			"no limit":               {t.Context(), m.url(server), fixedKey, developer.Prompt{User: "Go on."}},
			context.Canceled.Error(): {cancelled, m.url(server), fixedKey, prompt},
		} {
			_, err := m.generator(t, c.url, c.key).Generate(c.ctx, c.prompt)
			if !errors.Is(err, developer.ErrRejected) || !strings.Contains(err.Error(), reason) {
				t.Errorf("got %v, want a rejection that says %q", err, reason)
			}
		}
		if sent := len(server.Requests()); sent != 0 {
			t.Errorf("%d requests arrived", sent)
		}
	})
}

func TestAHeldReplyIsLostOnlyIfTheCallerLeaves(t *testing.T) {
	eachMaker(t, func(t *testing.T, m maker) {
		release := make(chan struct{})
		held := modeltest.Turn{Text: "ok", Hold: release}
		server := modeltest.Start(t, held, held)
		generator := m.generator(t, m.url(server), fixedKey)
		onceArrived := func(requests int, act func()) {
			for range time.Tick(time.Millisecond) {
				if len(server.Requests()) >= requests || t.Context().Err() != nil {
					act()
					return
				}
			}
		}

		ctx, cancel := context.WithCancel(t.Context())
		go onceArrived(1, cancel)
		reply, err := generator.Generate(ctx, prompt)
		expect(t, "lost", reply, err)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%v does not wrap the context's error", err)
		}

		go onceArrived(2, func() { close(release) })
		reply, err = generator.Generate(t.Context(), prompt)
		expect(t, "complete: ok, 100 tokens", reply, err)
	})
}
