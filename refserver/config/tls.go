package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/storage/secretfile"
)

// Server returns the configuration of a TLS listener, or nil for plain HTTP.
// It follows the files, so a renewed certificate needs no restart.
func (t TLS) Server() (*tls.Config, error) {
	if t.CertFile == "" {
		return nil, nil //nolint:nilnil // no TLS
	}
	current, err := t.load()
	var mu sync.Mutex
	loaded := time.Now()
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			mu.Lock()
			defer mu.Unlock()
			if time.Since(loaded) > time.Second {
				loaded = time.Now()
				// Halfway through a renewal, the two files do not match.
				if renewed, err := t.load(); err == nil {
					current = renewed
				}
			}
			return current, nil
		},
	}, err
}

func (t TLS) load() (*tls.Certificate, error) {
	pair, err := t.readPair()
	if err != nil {
		return nil, fmt.Errorf("load the TLS certificate: %w", err)
	}
	return &pair, nil
}

func (t TLS) readPair() (tls.Certificate, error) {
	certificate, err := os.ReadFile(t.CertFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := secretfile.Read(t.KeyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

// Roots reads a file of certificate authorities. With no file it returns nil, which stands for the system's.
func Roots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil //nolint:nilnil // the system's
	}
	content, err := os.ReadFile(path)
	roots := x509.NewCertPool()
	if err == nil && !roots.AppendCertsFromPEM(content) {
		err = fmt.Errorf("%s holds no PEM certificate", path)
	}
	return roots, err
}
