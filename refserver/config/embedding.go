package config

import (
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/embedding"
)

// Embedding is the model for search by meaning. With none of it set, search goes by words.
type Embedding struct {
	URL            string `toml:"url"`
	Model          string `toml:"model"`
	Key            string `toml:"key"`
	KeyFile        string `toml:"key_file"`
	AllowPlaintext bool   `toml:"allow_plaintext"`
}

// Embedder returns the model's client, or nil if there is no model. It sends nothing.
func (e Embedding) Embedder() (refserver.Embedder, error) {
	if e == (Embedding{}) {
		return nil, nil //nolint:nilnil // no model
	}
	client, err := embedding.New(
		embedding.Config{URL: e.URL, Model: e.Model, Key: e.Key, AllowPlaintext: e.AllowPlaintext},
	)
	if err != nil {
		return nil, err
	}
	return client, nil
}

func (e *Embedding) resolve() (err error) {
	if e.KeyFile != "" {
		e.Key, err = valueOrFile("embedding.key", e.Key, e.KeyFile)
	}
	return err
}

func (e Embedding) check() error {
	_, err := e.Embedder()
	return err
}
