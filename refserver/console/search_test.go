package console_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/embedding"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestSearchSaysThatItFellBack(t *testing.T) {
	t.Parallel()
	away := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(away.Close)
	model := must(embedding.New(embedding.Config{URL: away.URL, Model: "mock"}))
	s := qilbeetest.StartWithoutExecutor(t, refserver.Config{Embedder: model})
	v := signedIn(t, s, s.Token)
	v.get(scope+"/tools?q=rain").expect(http.StatusOK, "by words alone: the embedding model is unavailable")
	v.get(scope + "/tools").expect(http.StatusOK).lacks("by words alone")
}
