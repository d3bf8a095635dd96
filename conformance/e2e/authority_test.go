package e2e_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

// privateAuthority makes an authority, and a certificate for 127.0.0.1 that it has signed. All three are PEM.
func privateAuthority() (ca, cert, key []byte) {
	newKey := func() ed25519.PrivateKey {
		_, private, err := ed25519.GenerateKey(nil)
		return must(private, err)
	}
	caKey, leafKey, expiry := newKey(), newKey(), time.Now().Add(time.Hour)
	root := &x509.Certificate{
		Subject: pkix.Name{
			CommonName: "authority",
		},
		NotAfter:              expiry,
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "server"},
		NotAfter:    expiry,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	sign := func(subject *x509.Certificate, key ed25519.PrivateKey) []byte {
		signed := must(x509.CreateCertificate(rand.Reader, subject, root, key.Public(), caKey))
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	}
	key = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(leafKey))})
	return sign(root, caKey), sign(leaf, leafKey), key
}

// The first three sections of docs/guides/deploy.md, with one private authority behind every certificate.
func TestAPrivateAuthorityForPostgreSQLAndVault(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, content string) string {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}
	ca, cert, key := privateAuthority()
	caFile := write("ca.pem", string(ca))
	certFile := write("cert.pem", string(cert))
	keyFile := write("key.pem", string(key))

	database := postgrestest.NewServer(t, cluster.FreePort())
	must(0, database.WriteFile("server.crt", cert))
	must(0, database.WriteFile("server.key", key))
	must(0, database.Restart(t.Context(), "ssl = on"))
	databaseURL := strings.Replace(database.URL, "sslmode=disable", "sslmode=verify-full", 1)

	vaultAddress := fmt.Sprint("127.0.0.1:", cluster.FreePort())
	listener := fmt.Sprintf(
		"listener \"tcp\" {\naddress = %q\ncluster_address = \"127.0.0.1:%d\"\ntls_cert_file = %q\ntls_key_file = %q\n}",
		vaultAddress,
		cluster.FreePort(),
		certFile,
		keyFile,
	)
	login := vaulttest.Start(t, "-config="+write("vault.hcl", listener)).AppRole("1h")

	configure := func(urlEnd, vaultEnd string) string {
		return write("qilbee.toml", fmt.Sprintf(
			"listen = \"127.0.0.1:0\"\n[tls]\ncert_file = %q\nkey_file = %q\n[database]\nurl_file = %q\n"+
				"[vault]\naddress = \"https://%s\"\nrole_id = %q\nsecret_id_file = %q\n%s",
			certFile,
			keyFile,
			write("database-url", databaseURL+urlEnd),
			vaultAddress,
			login.RoleID,
			login.SecretIDFile,
			vaultEnd,
		))
	}
	config := configure("", "")
	for command, setting := range map[string]string{"bootstrap": "sslrootcert=", "serve": "vault.ca_file"} {
		if _, err := bin.Qilbeed(t.Context(), command, "--config", config); err == nil ||
			!strings.Contains(err.Error(), setting) {
			t.Errorf("%s gave %v, want it to name %s", command, err, setting)
		}
	}
	if report, _ := bin.Qilbeed(t.Context(), "doctor", "--config", config); !strings.Contains(report, "sslrootcert=") ||
		!strings.Contains(report, "vault.ca_file") {
		t.Errorf("doctor does not name both settings:\n%s", report)
	}

	config = configure("&sslrootcert="+caFile, fmt.Sprintf("ca_file = %q", caFile))
	token := strings.TrimSpace(must(bin.Qilbeed(t.Context(), "bootstrap", "--config", config)))
	server := cluster.StartNode(t, bin, nil, "serve", "--config", config)
	operator := client.Config{URL: server.URL, Token: token, CAFile: caFile}
	admin := operator
	admin.Token = strings.TrimSpace(
		string(must(bin.Qilbee(t.Context(), operator, nil, "tenant", "create", "acme")).Stdout),
	)
	if _, err := must(client.New(admin)).SetSecret(t.Context(), "TOKEN", "a value"); err != nil {
		t.Errorf("a change to both PostgreSQL and Vault gave %v", err)
	}
}
