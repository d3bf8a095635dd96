package search_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/search"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/embedding"
	"github.com/qilbee-tools/platform/refserver/embedding/embeddingtest"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

// mockModel counts the texts that it is asked for.
type mockModel struct {
	url   string
	mu    sync.Mutex
	texts []string
}

func startModel(t *testing.T, status func(r *http.Request, text string) int) *mockModel {
	m := &mockModel{}
	server := httptest.NewServer(&embeddingtest.Model{
		Synonyms: map[string]string{"drizzle": "rain", "cash": "money"},
		Before: func(r *http.Request, texts []string) (worst int) {
			m.mu.Lock()
			m.texts = append(m.texts, texts...)
			m.mu.Unlock()
			for i := 0; i < len(texts) && status != nil; i++ {
				worst = max(worst, status(r, texts[i]))
			}
			return worst
		},
	})
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *mockModel) in(config refserver.Config, name string) refserver.Config {
	config.Embedder = must(embedding.New(embedding.Config{URL: m.url, Model: name}))
	return config
}

func (m *mockModel) asked(start string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(
		slices.DeleteFunc(slices.Clone(m.texts), func(text string) bool { return !strings.HasPrefix(text, start) }),
	)
}

func awaitEmbedded(t *testing.T, c *client.Client, but int) {
	t.Helper()
	sandboxtest.Eventually(t, "the tools are embedded", func() bool {
		found := must(c.Search(t.Context(), "ready", 1))
		return found.RankedBy == contracts.RankedByMeaning && found.Unembedded == but
	})
}

func TestEachTextIsEmbeddedOnceForEachModel(t *testing.T) {
	t.Parallel()
	model, plain := startModel(t, nil), qilbeetest.Start(t, qilbeetest.Options{})
	qilbeetest.Ship(t, plain.Client, "forecast", "def run(): 'Predicts rain.'", anything)
	qilbeetest.Ship(t, plain.Client.InScope("default0"), "pay", "def run(): 'Sends money.'", anything)
	if found := must(plain.Client.Search(t.Context(), "drizzle", 1)); len(found.Hits) > 0 ||
		found.RankedBy != contracts.RankedByWords || found.Fallback != "" {
		t.Errorf("with no model: %+v", found)
	}
	join := func(name string) *client.Client {
		return qilbeetest.StartWithoutExecutor(t, model.in(plain.Config, name)).Connect(t, plain.Token, "")
	}
	one, two := join("first"), join("first")
	awaitEmbedded(t, one.InScope("default0"), 0)
	want(t, two.InScope("default0"), "cash", "pay")

	qilbeetest.Ship(t, plain.Client, "forecast", "def run():\n 'Predicts rain.'\n return 2", anything)
	qilbeetest.Ship(t, plain.Client, "rain", "def run(): 'Counts apples, pears, plums, figs and dates.'", anything)
	awaitEmbedded(t, one, 0)
	for words, tools := range map[string]string{"drizzle": "forecast rain", "rain": "rain forecast", "zebra": ""} {
		want(t, two, words, tools)
	}
	if times := model.asked("forecast:"); times != 1 {
		t.Errorf("one text was embedded %d times", times)
	}

	qilbeetest.Ship(t, plain.Client, "forecast", "def run(): 'Predicts money.'", anything)
	want(t, two, "drizzle", "rain")
	for _, c := range []*client.Client{one, join("second")} {
		awaitEmbedded(t, c, 0)
		want(t, c, "cash", "forecast")
	}
	if times := model.asked("forecast: Predicts money"); times != 2 {
		t.Errorf("two models embedded a text %d times", times)
	}
	summary := must(
		integrity.Check(
			t.Context(),
			plain.Config.Store.(storage.Walker),
			search.RecordKinds(),
			func(integrity.Damage) {},
		),
	)
	for _, kind := range []string{"tool_embedding", "embedding_job"} {
		if count := summary.Kinds[kind]; count.Records == 0 || count.Damaged > 0 {
			t.Errorf("%s: %+v", kind, count)
		}
	}
}

func TestARefusedTextStopsNoOther(t *testing.T) {
	t.Parallel()
	model := startModel(t, func(_ *http.Request, text string) int {
		if len(text) > 300 || strings.Contains(text, "forbidden") {
			return http.StatusInternalServerError
		}
		return 0
	})
	s := qilbeetest.Start(t, qilbeetest.Options{Config: model.in(refserver.Config{}, "mock")})
	qilbeetest.Ship(t, s.Client, "odd", "def run(): 'Takes forbidden money.'", anything)
	qilbeetest.Ship(t, s.Client, "long", "def run(): '"+strings.Repeat("rain ", 200)+"'", anything)
	awaitEmbedded(t, s.Client, 1)
	if found := must(s.Client.Search(t.Context(), "forbidden", 1)); !strings.Contains(found.Fallback, "refused") {
		t.Errorf("%+v", found)
	}
	want(t, s.Client, "drizzle", "long")
	want(t, s.Client, "drizzle money", "odd long")
}

func TestSearchFallsBackWhileTheModelIsAway(t *testing.T) {
	t.Parallel()
	for fault, reason := range map[string]string{"down": "unavailable", "slow": "too slow"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			var away atomic.Bool
			back := make(chan struct{})
			model := startModel(t, func(r *http.Request, _ string) int {
				if !away.Load() {
					return 0
				}
				if fault == "slow" {
					select {
					case <-back:
					case <-r.Context().Done():
					}
				}
				return http.StatusServiceUnavailable
			})
			s := qilbeetest.Start(t, qilbeetest.Options{Config: model.in(refserver.Config{}, "mock")})
			qilbeetest.Ship(t, s.Client, "forecast", "def run(): 'Predicts rain.'", anything)
			awaitEmbedded(t, s.Client, 0)
			away.Store(true)
			qilbeetest.Ship(t, s.Client, "pay", "def run(): 'Sends money.'", anything)
			for range 5 {
				found := must(s.Client.Search(t.Context(), "money", 1))
				if len(found.Hits) != 1 || found.RankedBy != contracts.RankedByWords ||
					!strings.Contains(found.Fallback, reason) {
					t.Errorf("%+v", found)
				}
			}
			if times := model.asked("money"); times > 1 {
				t.Errorf("%d searches waited for the model", times)
			}
			away.Store(false)
			close(back)
			awaitEmbedded(t, s.Client, 0)
			want(t, s.Client, "cash", "pay")
		})
	}
}

func TestAModelThatRefusesEveryTextIsAway(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	model := startModel(t, func(*http.Request, string) int {
		if broken.Load() {
			return http.StatusInternalServerError
		}
		return 0
	})
	s := qilbeetest.Start(t, qilbeetest.Options{Config: model.in(refserver.Config{}, "mock")})
	broken.Store(true)
	sandboxtest.Eventually(t, "the model is blamed, and not the query", func() bool {
		return strings.Contains(must(s.Client.Search(t.Context(), "money", 1)).Fallback, "unavailable")
	})
	broken.Store(false)
	awaitEmbedded(t, s.Client, 0)
}
