package config_test

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/refserver/config"
)

const minimal = `
[database]
url = "postgres://qilbee:hunter2@db.example/qilbee?sslmode=verify-full"
[vault]
address = "https://vault.example"
`

const bucket = `
[database]
url = "postgres://db.example/qilbee"
[vault]
address = "https://vault.example"
[bucket]
endpoint = "https://s3.example"
name = "files"
access_key_id = "id"
secret_access_key = "hunter2"
`

func file(t *testing.T, content string, mode os.FileMode) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := errors.Join(os.WriteFile(path, []byte(content), mode), os.Chmod(path, mode)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestVariablesOverrideTheFile(t *testing.T) {
	text := "\ufeff" + strings.ReplaceAll(
		"listen = \"127.0.0.1:1\"\n"+minimal+"hold = \"1h\"\n[limits]\nrate = 5\n[tenants.acme]\nqueue = 7\nstored_bytes = '2 TiB'",
		"\n",
		"\r\n",
	)
	c, err := config.Load(file(t, text, 0o640), []string{
		"QILBEE_URL=for the client", "QILBEED_LISTEN=:2", "QILBEED_BEHIND_PROXY=true", "QILBEED_ROLES=api, worker",
		"QILBEED_SHUTDOWN_GRACE=1m", "QILBEED_LIMITS_CONCURRENCY=3", "QILBEED_TELEMETRY_LOG_LEVEL=warn",
		"QILBEED_LIMITS_STORED_BYTES=50GiB", "QILBEED_BUCKET_ENDPOINT=https://s3.example", "QILBEED_BUCKET_NAME=files",
		"QILBEED_BUCKET_ACCESS_KEY_ID=id", "QILBEED_BUCKET_SECRET_ACCESS_KEY_FILE=" + file(t, "secret\n", 0o600),
	})
	if err != nil || c.Listen != ":2" || len(c.Roles) != 2 || c.ShutdownGrace.Duration != time.Minute ||
		c.Vault.Hold.Duration != time.Hour ||
		c.Limits != (config.Limits{Concurrency: 3, Rate: 5, StoredBytes: config.Size{Bytes: 50 << 30}}) ||
		c.Tenants["acme"].Quota().StoredBytes != 2<<40 || c.Bucket.SecretAccessKey != "secret" ||
		c.Tenants["acme"].Queue != 7 ||
		c.Telemetry.LogLevel != slog.LevelWarn {
		t.Errorf("got %+v, %v", c, err)
	}
}

// Load only reads, so none of these hosts is contacted.
func TestRefusalsGiveTheReasonAndNoPassword(t *testing.T) {
	for _, test := range []struct {
		text      string
		mode      os.FileMode
		variables []string
		says      string
	}{
		{minimal + `addr = "x"`, 0o600, nil, "line 6: unknown setting vault.addr"},
		{minimal + "[limit]\nrate = 1", 0o600, nil, "unknown setting limit"},
		{minimal + `hold = 15`, 0o600, nil, `"15m"`},
		{minimal + `hold = "soon"`, 0o600, nil, `line 6: a duration`},
		{strings.Replace(minimal, `full"`, "full", 1), 0o600, nil, "line 3"},
		{minimal, 0o644, nil, "chmod 600"},
		{minimal + "[limits]\nstored_bytes = 50", 0o600, nil, `"20GiB"`},
		{minimal, 0o600, []string{"QILBEED_LIMITS_STORED_BYTES=-1GiB"}, `"20GiB"`},
		{minimal, 0o600, []string{"QILBEED_BUCKET_NAME=files"}, "bucket.endpoint and bucket.name"},
		{bucket, 0o644, nil, "chmod 600"},
		{bucket, 0o600, []string{"QILBEED_BUCKET_ENDPOINT=http://id:hunter2@s3.example"}, "bucket.allow_plaintext"},
		{bucket, 0o600, []string{"QILBEED_BUCKET_ACCESS_KEY_ID="}, "or else bucket.machine_role"},
		{bucket, 0o600, []string{"QILBEED_BUCKET_MACHINE_ROLE=true"}, "or else bucket.machine_role"},
		{bucket, 0o600, []string{"QILBEED_BUCKET_SECRET_ACCESS_KEY_FILE=x"}, "not both"},
		{bucket, 0o600, []string{"QILBEED_BUCKET_SECRET_ACCESS_KEY=", "QILBEED_BUCKET_SECRET_ACCESS_KEY_FILE=" + file(t, "hunter2", 0o604)}, "chmod 600"},
		{minimal, 0o600, []string{"QILBEED_VAULT_ADDR=x"}, "QILBEED_VAULT_ADDR: unknown setting"},
		{minimal, 0o600, []string{"QILBEED_LISTEN=0.0.0.0:7470"}, "plain HTTP on 0.0.0.0:7470"},
		{minimal, 0o600, []string{"QILBEED_LISTEN=:7470"}, "plain HTTP"},
		{minimal, 0o600, []string{"QILBEED_TLS_CERT_FILE=x"}, "both a certificate file and a key file"},
		{minimal, 0o600, []string{"QILBEED_ROLES="}, "roles must be"},
		{minimal, 0o600, []string{"QILBEED_LIMITS_RATE=NaN"}, "each setting of limits"},
		{minimal, 0o600, []string{"QILBEED_VAULT_ADDRESS="}, "vault.address is not set"},
		{minimal, 0o600, []string{"QILBEED_TELEMETRY_OTLP_ENDPOINT=collector:4318"}, "OTLP endpoint"},
		{minimal, 0o600, []string{"QILBEED_DATABASE_URL=postgres://q:hunter2@%zz"}, "the database URL"},
		{minimal, 0o600, []string{"QILBEED_DATABASE_URL=postgres://q:hunter2@db.example?sslmode=prefer"}, "in the clear"},
		{minimal, 0o600, []string{"QILBEED_DATABASE_URL=", "QILBEED_DATABASE_URL_FILE=" + file(t, "postgres://q:hunter2@db.example", 0o604)}, "chmod 600"},
	} {
		_, err := config.Load(file(t, test.text, test.mode), test.variables)
		if err == nil || !strings.Contains(err.Error(), test.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, test.says)
		}
	}
}

func TestARenewedCertificateNeedsNoRestart(t *testing.T) {
	files := config.TLS{CertFile: file(t, "", 0o644), KeyFile: file(t, "", 0o600)}
	issue := func(serial int64) {
		public, private, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
		certificate, _ := x509.CreateCertificate(nil, template, template, public, private)
		key, _ := x509.MarshalPKCS8PrivateKey(private)
		os.WriteFile(files.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0)
		os.WriteFile(files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0)
	}
	issue(1)
	server, err := files.Server()
	if err != nil {
		t.Fatal(err)
	}
	issue(2)
	sandboxtest.Eventually(t, "the new one is served", func() bool {
		served, _ := server.GetCertificate(new(tls.ClientHelloInfo))
		return served.Leaf.SerialNumber.Int64() == 2
	})
}
