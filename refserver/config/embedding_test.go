package config_test

import (
	"testing"

	"github.com/qilbee-tools/platform/refserver/config"
)

func TestTheEmbeddingKeyIsASecret(t *testing.T) {
	const text = "[database]\nurl = 'postgres://db.example/qilbee'\n[vault]\naddress = 'https://vault.example'\n" +
		"[embedding]\nurl = 'https://model.example/v1'\nmodel = 'small'\n"
	public := file(t, text, 0o644)
	c, err := config.Load(public, []string{"QILBEED_EMBEDDING_KEY_FILE=" + file(t, "key\n", 0o600)})
	if err != nil || c.Embedding.Key != "key" {
		t.Errorf("got %+v, %v", c.Embedding, err)
	}
	if _, err := config.Load(public, []string{"QILBEED_EMBEDDING_KEY_FILE=" + file(t, "key", 0o644)}); err == nil {
		t.Error("a key file that every user can read was taken")
	}
	if _, err := config.Load(file(t, text+"key = 'key'", 0o644), nil); err == nil {
		t.Error("a key in a file that every user can read was taken")
	}
}
