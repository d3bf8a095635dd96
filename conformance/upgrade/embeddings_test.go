package upgrade_test

import (
	"context"
	"net/http/httptest"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/refserver/embedding"
	"github.com/qilbee-tools/platform/refserver/embedding/embeddingtest"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

// embeddings has a second server, with a model, embed the tools released so far.
func (s scene) embeddings() {
	model := httptest.NewServer(new(embeddingtest.Model))
	defer model.Close()
	config := s.Config
	config.Learning, config.Embedder = nil, must(embedding.New(embedding.Config{URL: model.URL, Model: "mock"}))
	other := qilbeetest.StartWithoutExecutor(s.t, config)
	defer other.Platform.Shutdown(context.WithoutCancel(s.ctx))
	must(0, programs.AwaitEmbeddings(s.ctx, other.Client))
}
