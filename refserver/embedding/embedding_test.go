package embedding_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/refserver/embedding"
)

func TestRepliesAreChecked(t *testing.T) {
	const second = `{"data": [{"index": 1, "embedding": [2]}`
	for reply, want := range map[string][][]float32{
		second + `, {"index": 0, "embedding": [1]}]}`: {{1}, {2}},
		second + `]}`: nil,
		second + `, {"index": 1, "embedding": [1]}]}`:    nil,
		second + `, {"index": 2, "embedding": [1]}]}`:    nil,
		second + `, {"index": 0, "embedding": [null]}]}`: nil,
		second + `, {"index": 0, "embedding": [NaN]}]}`:  nil,
		second + `, {"index": 0, "embedding": [1e99]}]}`: nil,
		"<html>": nil,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v1/embeddings" || r.Header.Get("Authorization") != "Bearer key" {
				t.Errorf("%s with %v", r.URL, r.Header)
			}
			_, _ = io.WriteString(w, reply)
		}))
		defer server.Close()
		model, err := embedding.New(embedding.Config{URL: server.URL + "/v1/", Model: "m", Key: "key"})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := model.Embed(
			t.Context(),
			[]string{"a", "b"},
		); !cmp.Equal(got, want) ||
			(err == nil) != (want != nil) {
			t.Errorf("%s gave %v, %v", reply, got, err)
		}
	}
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	for _, config := range []embedding.Config{
		{URL: "https://model.test"}, {Model: "m"}, {URL: "model.test", Model: "m"},
		{URL: "http://model.test", Model: "m"}, {URL: "https://user:password@model.test", Model: "m"},
	} {
		if _, err := embedding.New(config); err == nil {
			t.Errorf("%+v was taken", config)
		}
	}
}
