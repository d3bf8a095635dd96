package chaos_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"time"
)

// writeCertificate stores a self-signed certificate for hosts, with its key. Off loopback, a gateway insists on TLS.
func writeCertificate(path string, hosts ...host) {
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 7)}
	for _, h := range hosts {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(h.address))
	}
	public, private, _ := ed25519.GenerateKey(nil)
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	content := append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})...,
	)
	must(0, os.WriteFile(path, content, 0o600))
}

func trusting(path string) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(path)))
	return roots
}
