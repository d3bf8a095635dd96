package cli_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/embedding"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestSearchPrintsItemsAndSaysThatItFellBack(t *testing.T) {
	away := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(away.Close)
	model, err := embedding.New(embedding.Config{URL: away.URL, Model: "mock"})
	if err != nil {
		t.Fatal(err)
	}
	r := startRig(t, qilbeetest.Options{Config: refserver.Config{Embedder: model}})
	qilbeetest.Ship(t, r.Client, "slugify", "def run(): pass", `{"input": {}, "succeeds": true}`)
	exits(t, 0, "search slug").says("slugify()", "by words alone: the embedding model is unavailable")
	exits(t, 0, "search slug --json").says(`"items":[{"tool":"slugify"`, `"hits":[{"tool":"slugify"`, `"fallback":`)
	exits(t, 0, "search zebra --json").says(`"items":[]`, `"hits":[]`)
}
