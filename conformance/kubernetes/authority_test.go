package kubernetes

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"time"
)

// authority signs every certificate of the test.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	pem         string
}

func newAuthority() *authority {
	a := &authority{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key))
	a.certificate, a.pem = must(x509.ParseCertificate(der)), encode("CERTIFICATE", der)
	return a
}

// issue returns the keys of a TLS Secret for a list of names and addresses.
func (a *authority) issue(hosts ...string) map[string]string {
	template := &x509.Certificate{NotAfter: a.certificate.NotAfter}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	der := must(x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key))
	return map[string]string{
		"tls.crt": encode("CERTIFICATE", der),
		"tls.key": encode("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(key))),
		"ca.crt":  a.pem,
	}
}

func (a *authority) server(host string) *tls.Config {
	issued := a.issue(host)
	pair := must(tls.X509KeyPair([]byte(issued["tls.crt"]), []byte(issued["tls.key"])))
	return &tls.Config{Certificates: []tls.Certificate{pair}}
}

func (a *authority) transport() *http.Transport {
	roots := x509.NewCertPool()
	roots.AddCert(a.certificate)
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 16}
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
