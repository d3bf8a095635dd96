// Package s3 is a storage.Blobs in a bucket of Amazon S3, or of any service that is compatible with it.
package s3

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/qilbee-tools/platform/storage"
)

// These keep a refusal quick when the service is down. The library's own would take minutes.
const (
	attempts      = 3
	dialTimeout   = 5 * time.Second
	answerTimeout = 20 * time.Second
)

// Config names a bucket, which must exist.
type Config struct {
	// Endpoint is the service's URL, without the bucket.
	Endpoint string
	Bucket   string
	// Prefix, unless empty, is the folder of the bucket that has the blobs.
	Prefix string
	// Region is asked of the service unless set.
	Region string
	// Roots replace the system's authorities.
	Roots *x509.CertPool

	AccessKeyID, SecretAccessKey string
	// MachineRole, in place of a key, uses the role that AWS gives this pod, task or instance.
	// Only then is a metadata service contacted.
	MachineRole bool
}

// Blobs implements storage.Blobs.
type Blobs struct {
	client         *minio.Core
	bucket, prefix string
	// stallTimeout is the longest wait for more of a download.
	stallTimeout time.Duration
}

// New contacts nothing, so a server can start while its bucket is down.
func New(c Config) (*Blobs, error) {
	// The endpoint is never quoted, since it may have a password.
	endpoint, err := url.Parse(strings.TrimSuffix(c.Endpoint, "/"))
	if err != nil || endpoint.Host == "" || (endpoint.Scheme != "https" && endpoint.Scheme != "http") ||
		endpoint.String() != endpoint.Scheme+"://"+endpoint.Host {
		return nil, errors.New("the bucket's endpoint must look like https://HOST or https://HOST:PORT")
	}
	if err := s3utils.CheckValidBucketName(c.Bucket); err != nil {
		return nil, fmt.Errorf("%q is not a bucket's name: %w", c.Bucket, err)
	}
	prefix := strings.TrimSuffix(c.Prefix, "/")
	if c.Prefix != "" {
		if storage.CheckBlobName(prefix) != nil {
			return nil, fmt.Errorf("the bucket's prefix, %q, must be letters, digits, _ and -, joined by /", c.Prefix)
		}
		prefix += "/"
	}
	login, err := c.login()
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: login, Secure: endpoint.Scheme == "https", Region: c.Region,
		Transport: newTransport(c.Roots), MaxRetries: attempts,
	})
	if err != nil {
		return nil, fmt.Errorf("the bucket's endpoint: %w", err)
	}
	return &Blobs{client, c.Bucket, prefix, answerTimeout}, nil
}

func (c Config) login() (*credentials.Credentials, error) {
	switch {
	case c.MachineRole && c.AccessKeyID == "" && c.SecretAccessKey == "":
		return credentials.NewIAM(""), nil
	case !c.MachineRole && c.AccessKeyID != "" && c.SecretAccessKey != "":
		return credentials.NewStaticV4(c.AccessKeyID, c.SecretAccessKey, ""), nil
	}
	return nil, errors.New("the bucket needs either an access key's ID with its secret, or the machine's role")
}

func newTransport(roots *x509.CertPool) *http.Transport {
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:       &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout:   dialTimeout,
		ResponseHeaderTimeout: answerTimeout,
		MaxIdleConnsPerHost:   32,
		IdleConnTimeout:       time.Minute,
		DisableCompression:    true,
	}
}

func (b *Blobs) key(name string) (string, error) { return b.prefix + name, storage.CheckBlobName(name) }
