package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// Webhooks are by name.
type Webhooks map[string]*Webhook

// Webhook is a URL that gets notifications.
type Webhook struct {
	URL            string `toml:"url"`
	URLFile        string `toml:"url_file"`
	AllowPlaintext bool   `toml:"allow_plaintext"`
	Secret         string `toml:"secret"`
	SecretFile     string `toml:"secret_file"`

	Types   []contracts.NotificationType `toml:"types"`
	Tenants []string                     `toml:"tenants"`
}

// List converts them, in the order of their names.
func (all Webhooks) List() (list []refserver.Webhook) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		w := all[name]
		list = append(list, refserver.Webhook{
			Name: name, URL: w.URL, AllowPlaintext: w.AllowPlaintext, Secret: w.Secret,
			Types: w.Types, Tenants: w.Tenants,
		})
	}
	return list
}

func (all Webhooks) holdCredentials() bool {
	return slices.ContainsFunc(all.List(), func(w refserver.Webhook) bool {
		return w.Secret != "" || hasPassword(w.URL)
	})
}

func (all Webhooks) resolve() (err error) {
	for name, w := range all {
		if w.URL, err = valueOrFile("webhooks."+name+".url", w.URL, w.URLFile); err != nil {
			return err
		}
		if w.Secret, err = valueOrFile("webhooks."+name+".secret", w.Secret, w.SecretFile); err != nil {
			return err
		}
	}
	return nil
}

// valueOrFile resolves a required setting, which may be given as SETTING or as SETTING_file.
func valueOrFile(setting, value, path string) (string, error) {
	if (value == "") == (path == "") {
		return "", fmt.Errorf("set either %s or %[1]s_file", setting)
	}
	if path == "" {
		return value, nil
	}
	content, err := secretfile.Read(path)
	return strings.TrimSpace(string(content)), err
}
