// Package config reads the settings of qilbeed serve: one TOML file, and then
// the environment. A setting that is unknown or unsafe is an error.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/qilbee/service/placement"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

// Config is every setting. docs/reference/configuration.md explains them.
type Config struct {
	Listen        string           `toml:"listen"`
	Roles         []refserver.Role `toml:"roles"`
	BehindProxy   bool             `toml:"behind_proxy"`
	ShutdownGrace Duration         `toml:"shutdown_grace"`
	ShutdownDelay Duration         `toml:"shutdown_delay"`

	TLS       TLS               `toml:"tls"`
	Database  Database          `toml:"database"`
	Bucket    Bucket            `toml:"bucket"`
	Vault     Vault             `toml:"vault"`
	Executors Executors         `toml:"executors"`
	Embedding Embedding         `toml:"embedding"`
	SignIn    SignIn            `toml:"sign_in"`
	Learning  Learning          `toml:"learning"`
	Limits    Limits            `toml:"limits"`
	Tenants   map[string]Limits `toml:"tenants"`
	Telemetry Telemetry         `toml:"telemetry"`
	Webhooks  Webhooks          `toml:"webhooks"`
}

// TLS is a server's own certificate.
type TLS struct {
	CertFile string `toml:"cert_file"`
	KeyFile  string `toml:"key_file"`
}

// Database is the PostgreSQL that all servers share.
type Database struct {
	URL            string `toml:"url"`
	URLFile        string `toml:"url_file"`
	AllowPlaintext bool   `toml:"allow_plaintext"`
}

// Executors says whom to trust to be an executor.
type Executors struct {
	CAFile string `toml:"ca_file"`
	Join   Join   `toml:"join"`
}

// Learning names the file that package learningfile reads.
type Learning struct {
	File string `toml:"file"`
}

// Limits bound a tenant. Zero is the default.
type Limits struct {
	Concurrency int     `toml:"concurrency"`
	Queue       int     `toml:"queue"`
	Rate        float64 `toml:"rate"`
	Burst       int     `toml:"burst"`
	StoredBytes Size    `toml:"stored_bytes"`
}

// Quota converts them.
func (l Limits) Quota() quota.Limits {
	return quota.Limits{
		Concurrency: l.Concurrency, Queue: l.Queue, Rate: l.Rate, Burst: l.Burst, StoredBytes: l.StoredBytes.Bytes,
	}
}

// Telemetry says where metrics and traces go, and what is logged.
type Telemetry struct {
	MetricsListen string     `toml:"metrics_listen"`
	OTLPEndpoint  string     `toml:"otlp_endpoint"`
	LogLevel      slog.Level `toml:"log_level"`
}

// Duration is written like "30s". It is a struct so that a bare number, whose unit would be a guess, is refused.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Duration, err = time.ParseDuration(string(text)); err != nil || d.Duration <= 0 {
		return errors.New(`a duration is positive, and looks like "30s" or "15m"`)
	}
	return nil
}

// Load reads a file, unless path is empty, and then the QILBEED_ variables
// among environment. On return, a setting that may come from a file of its own is set however it was given.
func Load(path string, environment []string) (Config, error) {
	c := Config{
		Listen:        "127.0.0.1:7470",
		Roles:         refserver.Roles(),
		ShutdownGrace: Duration{30 * time.Second},
		ShutdownDelay: Duration{2 * time.Second},
		Vault:         Vault{Hold: Duration{placement.DefaultHold}},
	}
	if path != "" {
		if err := c.read(path); err != nil {
			return c, fmt.Errorf("%s: %w", path, err)
		}
	}
	if err := c.override(environment); err != nil {
		return c, err
	}
	if err := c.Database.resolve(); err != nil {
		return c, err
	}
	if err := c.Bucket.resolve(); err != nil {
		return c, err
	}
	if err := c.Embedding.resolve(); err != nil {
		return c, err
	}
	if err := c.Webhooks.resolve(); err != nil {
		return c, err
	}
	if err := c.Executors.Join.check(); err != nil {
		return c, err
	}
	return c, c.check()
}

func (c *Config) read(path string) error {
	err := decodeFile(path, c)
	holdsKey := c.Bucket.SecretAccessKey != "" || c.Embedding.Key != "" || c.SignIn.ClientSecret != ""
	if err == nil && (holdsKey || hasPassword(c.Database.URL) || c.Webhooks.holdCredentials()) {
		_, err = secretfile.Read(path)
	}
	return err
}

func decodeFile(path string, settings any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	text := transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(transform.Nop))
	err = toml.NewDecoder(text).DisallowUnknownFields().Decode(settings)
	// The library's own account quotes the lines around, which may hold a password.
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return fmt.Errorf("line %d: unknown setting %s", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if malformed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := malformed.Position()
		return fmt.Errorf("line %d: %s", line, strings.TrimPrefix(malformed.Error(), "toml: "))
	}
	return err
}
