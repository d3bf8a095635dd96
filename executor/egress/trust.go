package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/internal/memo"
)

// A case can set a tool's clock to any time, and the keys end with the process.
var (
	validFrom  = time.Date(1950, time.January, 1, 0, 0, 0, 0, time.UTC)
	validUntil = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)
)

// Trust is an executor's authorities: those that vouch for real hosts, and one of its own,
// which only its sandboxes trust. The key of that one never leaves memory.
type Trust struct {
	// public, own and both are bundles in PEM.
	public, own, both []byte
	roots             func() *x509.CertPool

	authority    *x509.Certificate
	key, leafKey *ecdsa.PrivateKey
	leaves       memo.Cache[string, *tls.Certificate]
}

// NewTrust takes the authorities of real hosts, in PEM.
func NewTrust(public []byte) (_ *Trust, err error) {
	t := &Trust{public: public}
	t.roots = sync.OnceValue(func() *x509.CertPool {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM(public)
		return pool
	})
	if t.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if t.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Qilbee executor"}, NotBefore: validFrom, NotAfter: validUntil,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, t.key.Public(), t.key)
	if err != nil {
		return nil, err
	}
	t.own = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	t.both = slices.Concat(t.own, public)
	t.authority, err = x509.ParseCertificate(signed)
	return t, err
}

// leaf returns a certificate for a name or an address.
func (t *Trust) leaf(name string) (*tls.Certificate, error) {
	if known, ok := t.leaves.Get(name); ok {
		return known, nil
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Qilbee proxy"}, NotBefore: validFrom, NotAfter: validUntil,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(name); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{name}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, t.authority, t.leafKey.Public(), t.key)
	if err != nil {
		return nil, err
	}
	leaf := &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: t.leafKey}
	t.leaves.Put(name, leaf, 1<<10+len(signed))
	return leaf, nil
}
