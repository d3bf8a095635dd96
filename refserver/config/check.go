package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/lib/pq"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage/postgres"
)

func (c Config) check() error {
	err := cmp.Or(
		c.Database.check(),
		c.Bucket.check(),
		c.Embedding.check(),
		c.Limits.check("limits"),
		notify.Check(c.Webhooks.List()),
		CheckEndpoint(c.Telemetry.OTLPEndpoint),
	)
	if err != nil {
		return err
	}
	if _, err := c.SignIn.Provider(); err != nil {
		return err
	}
	for tenant, limits := range c.Tenants {
		if err := cmp.Or(contracts.CheckTenant(tenant), limits.check("tenants."+tenant)); err != nil {
			return err
		}
	}
	if metrics := c.Telemetry.MetricsListen; metrics != "" {
		const carriesNoCredential = true
		if err := CheckListener(metrics, TLS{}, carriesNoCredential); err != nil {
			return err
		}
	}
	isUnknown := func(role refserver.Role) bool { return !slices.Contains(refserver.Roles(), role) }
	switch {
	case c.Vault.Address == "":
		return errors.New("vault.address is not set")
	case len(c.Roles) == 0 || slices.ContainsFunc(c.Roles, isUnknown):
		return fmt.Errorf("roles must be one or more of %v", refserver.Roles())
	}
	return CheckListener(c.Listen, c.TLS, c.BehindProxy)
}

// CheckListener refuses to take credentials in the clear from off this machine,
// unless a proxy in front is said to end TLS.
func CheckListener(address string, certificate TLS, behindProxy bool) error {
	host, _, err := net.SplitHostPort(address)
	switch {
	case err != nil:
		return fmt.Errorf("the address to listen on, %q, must look like HOST:PORT", address)
	case (certificate.CertFile == "") != (certificate.KeyFile == ""):
		return errors.New("TLS needs both a certificate file and a key file")
	case certificate.CertFile == "" && !behindProxy && !contracts.IsLoopback(host):
		return fmt.Errorf("plain HTTP on %s would expose credentials: give a TLS certificate and key, "+
			"or say that a proxy ends TLS (behind_proxy; for an executor, --behind-proxy)", address)
	}
	return nil
}

// CheckEndpoint checks the URL, if any, of a collector of traces.
func CheckEndpoint(endpoint string) error {
	if endpoint == "" {
		return nil
	}
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return errors.New("the OTLP endpoint must look like https://HOST:4318")
	}
	return nil
}

func (l Limits) check(section string) error {
	if min(l.Concurrency, l.Queue, l.Burst) < 0 || !(l.Rate >= 0 && l.Rate <= 1e9) ||
		max(l.Concurrency, l.Queue) > 1e9 {
		return fmt.Errorf("each setting of %s must be between 0, which means its default, and a billion", section)
	}
	return nil
}

func (d *Database) resolve() (err error) {
	d.URL, err = valueOrFile("database.url", d.URL, d.URLFile)
	return err
}

func (d Database) check() error {
	parsed, err := postgres.ParseURL(d.URL)
	if err != nil {
		return err
	}
	local := len(parsed.Multi) == 0 && (!parsed.Hostaddr.IsValid() || parsed.Hostaddr.IsLoopback()) &&
		(contracts.IsLoopback(parsed.Host) || strings.HasPrefix(parsed.Host, "/"))
	mayBePlain := slices.Contains([]pq.SSLMode{pq.SSLModeDisable, pq.SSLModeAllow, pq.SSLModePrefer}, parsed.SSLMode)
	if mayBePlain && !local && !d.AllowPlaintext {
		return fmt.Errorf("sslmode=%s would let the database be reached in the clear: "+
			"use sslmode=verify-full, or on a private network set database.allow_plaintext", parsed.SSLMode)
	}
	return nil
}

func hasPassword(dsn string) bool {
	parsed, err := url.Parse(dsn)
	if err == nil {
		if _, has := parsed.User.Password(); has {
			return true
		}
	}
	return strings.Contains(dsn, "password")
}
