package main

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

const webhookSecretFile = "webhook-secret"

// webhooks returns the one that --webhook names, if any. Its secret is made at the first start, and then kept.
func (o devOptions) webhooks() ([]refserver.Webhook, error) {
	if o.webhook == "" {
		return nil, nil
	}
	path := filepath.Join(o.data, webhookSecretFile)
	secret, err := secretfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		secret = []byte(notify.NewSecret())
		err = secretfile.Write(path, secret)
	}
	if err != nil {
		return nil, err
	}
	webhooks := []refserver.Webhook{{Name: "dev", URL: o.webhook, Secret: strings.TrimSpace(string(secret))}}
	return webhooks, notify.Check(webhooks)
}
