package s3_test

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/s3"
)

// serve stands in for the services, and the faults, that SeaweedFS cannot show.
func serve(t *testing.T, handler http.HandlerFunc) s3.Config {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return s3.Config{
		Endpoint: server.URL, Bucket: "files", Region: "here", Roots: roots,
		AccessKeyID: "the-key-id", SecretAccessKey: "the-secret",
	}
}

// refuse quotes the request's credentials, as some services do.
func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, r.Header.Get("Authorization"))
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for says, c := range map[string]struct {
		handler http.HandlerFunc
		want    error
	}{
		"507":           {refuse(507, "XMinioStorageFull"), storage.ErrFull},
		"QuotaExceeded": {refuse(403, "QuotaExceeded"), storage.ErrFull},
		"AccessDenied":  {refuse(403, "AccessDenied"), storage.ErrUnavailable},
		"404":           {http.NotFound, storage.ErrUnavailable},
	} {
		t.Run(says, func(t *testing.T) { expectFailure(t.Context(), t, serve(t, c.handler), c.want, says) })
	}
}

func TestAPartIsSentAgain(t *testing.T) {
	t.Parallel()
	var refused atomic.Bool
	var stored atomic.Int64
	config := serve(t, func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		switch {
		case r.Method == http.MethodPost:
			fmt.Fprint(w, "<Result><Bucket>files</Bucket><UploadId>1</UploadId></Result>")
		case r.URL.Query().Get("partNumber") == "1" && !refused.Swap(true):
			refuse(503, "SlowDown")(w, r)
		default:
			stored.Add(size)
		}
	})
	if err := put(t.Context(), open(t, config), "a", twoParts); err != nil || stored.Load() != int64(len(twoParts)) {
		t.Errorf("Put = %v, having stored %d bytes", err, stored.Load())
	}
}

func TestADownloadThatIsCutOffFails(t *testing.T) {
	config := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		fmt.Fprint(w, "half")
	})
	blob, err := open(t, config).Get(t.Context(), "a")
	check(t, err)
	defer blob.Close()
	if _, err := io.ReadAll(blob); !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("read = %v, want ErrUnavailable", err)
	}
}

func TestADownloadThatStallsFails(t *testing.T) {
	blobs, err := s3.New(serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "10")
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		fmt.Fprint(w, "half")
		http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	check(t, err)
	blobs.SetStallTimeout(10 * time.Millisecond)
	blob, err := blobs.Get(t.Context(), "a")
	check(t, err)
	defer blob.Close()
	if _, err := io.ReadAll(
		blob,
	); !errors.Is(err, storage.ErrUnavailable) ||
		!strings.Contains(err.Error(), "nothing") {
		t.Errorf("read = %v, want ErrUnavailable", err)
	}
}

func TestDeleteWhereThereAreNoVersions(t *testing.T) {
	var deleted atomic.Bool
	config := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Has("uploads"):
			fmt.Fprint(w, "<ListMultipartUploadsResult/>")
		case r.Method == http.MethodDelete && r.URL.RequestURI() == "/files/a":
			deleted.Store(true)
			w.WriteHeader(http.StatusNoContent)
		default:
			refuse(501, "NotImplemented")(w, r)
		}
	})
	if err := open(t, config).Delete(t.Context(), "a"); err != nil || !deleted.Load() {
		t.Errorf("Delete = %v, deleted = %t", err, deleted.Load())
	}
}

// The variables send the library to this test's own server, and so to no metadata address.
func TestTheMachinesRoleIsUsedOnlyWhenAskedFor(t *testing.T) {
	var asked atomic.Int64
	roles := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		fmt.Fprint(
			w,
			`{"AccessKeyId": "role", "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"}`,
		)
	}))
	defer roles.Close()
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", roles.URL)
	for _, other := range []string{
		"WEB_IDENTITY_TOKEN_FILE", "CONTAINER_CREDENTIALS_RELATIVE_URI",
		"CONTAINER_AUTHORIZATION_TOKEN", "CONTAINER_AUTHORIZATION_TOKEN_FILE",
	} {
		t.Setenv("AWS_"+other, "")
	}
	config := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=role/") {
			refuse(403, "AccessDenied")(w, r)
		}
	})
	if err := put(t.Context(), open(t, config), "a", "x"); err == nil || asked.Load() != 0 {
		t.Errorf("with a key that is refused, Put = %v after %d requests for a role", err, asked.Load())
	}
	config.AccessKeyID, config.SecretAccessKey, config.MachineRole = "", "", true
	check(t, put(t.Context(), open(t, config), "a", "x"))
}

// New contacts nothing.
func TestBadSettingsAreRefusedWithNoCredential(t *testing.T) {
	for _, c := range []struct {
		says  string
		spoil func(*s3.Config)
	}{
		{"endpoint must look like", func(c *s3.Config) { c.Endpoint = "s3.example" }},
		{"endpoint must look like", func(c *s3.Config) { c.Endpoint += "/files" }},
		{"endpoint must look like", func(c *s3.Config) { c.Endpoint = "https://id:hunter2@s3.example" }},
		{"endpoint must look like", func(c *s3.Config) { c.Endpoint = "https://id:hunter2@%zz" }},
		{"not a bucket's name", func(c *s3.Config) { c.Bucket = "s3://files" }},
		{"prefix", func(c *s3.Config) { c.Prefix = "../a" }},
		{"either an access key", func(c *s3.Config) { c.AccessKeyID, c.SecretAccessKey = "", "" }},
		{"either an access key", func(c *s3.Config) { c.AccessKeyID = "" }},
		{"either an access key", func(c *s3.Config) { c.MachineRole = true }},
	} {
		config := s3.Config{
			Endpoint:        "https://s3.example",
			Bucket:          "files",
			AccessKeyID:     "id",
			SecretAccessKey: "hunter2",
		}
		open(t, config)
		c.spoil(&config)
		if _, err := s3.New(config); err == nil || !strings.Contains(err.Error(), c.says) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}
