package notify

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// A secret's form, from the specification.
const (
	secretPrefix                   = "whsec_"
	minSecretBytes, maxSecretBytes = 24, 64
)

// Webhook is where notifications go.
type Webhook struct {
	// Name stands for it in logs, metrics and the store, since a URL may hold a credential.
	Name string
	// URL is https, unless it is on loopback or AllowPlaintext is set.
	URL            string
	AllowPlaintext bool
	// Secret is 24 to 64 random bytes in base64, with or without whsec_ in front.
	Secret string
	// Types and Tenants, unless empty, are the only ones that it is told of.
	Types   []contracts.NotificationType
	Tenants []string
}

// NewSecret returns a random secret for a webhook.
func NewSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// Check refuses a webhook that is malformed or unsafe. Its error quotes no URL or secret.
func Check(webhooks []Webhook) error {
	names := map[string]bool{}
	for _, w := range webhooks {
		if err := contracts.CheckName("webhook", w.Name); err != nil {
			return err
		}
		if names[w.Name] {
			return fmt.Errorf("two webhooks are named %s", w.Name)
		}
		names[w.Name] = true
		if err := w.check(); err != nil {
			return fmt.Errorf("webhook %s: %w", w.Name, err)
		}
	}
	return nil
}

func (w Webhook) check() error {
	switch address, err := url.Parse(w.URL); {
	case err != nil || address.Hostname() == "" || (address.Scheme != "https" && address.Scheme != "http"):
		return errors.New("its url must look like https://HOST/PATH")
	case address.Scheme == "http" && !contracts.IsLoopback(address.Hostname()) && !w.AllowPlaintext:
		return errors.New("its url is plain HTTP off loopback: use https, or on a private network set allow_plaintext")
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(w.Secret, secretPrefix))
	if err != nil || len(key) < minSecretBytes || len(key) > maxSecretBytes {
		const malformed = "its secret must be %d to %d random bytes in base64, as from: openssl rand -base64 32"
		return fmt.Errorf(malformed, minSecretBytes, maxSecretBytes)
	}
	for _, kind := range w.Types {
		if !slices.Contains(contracts.NotificationTypes(), kind) {
			return fmt.Errorf("%q is not a type; the types are %v", kind, contracts.NotificationTypes())
		}
	}
	for _, tenant := range w.Tenants {
		if err := contracts.CheckTenant(tenant); err != nil {
			return err
		}
	}
	return nil
}

func (w Webhook) wants(event contracts.WebhookEvent) bool {
	return (len(w.Types) == 0 || slices.Contains(w.Types, event.Type)) &&
		(len(w.Tenants) == 0 || slices.Contains(w.Tenants, event.Data.Tenant))
}
