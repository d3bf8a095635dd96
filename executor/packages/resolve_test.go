package packages_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
)

func TestLockHoldsOnlyVersionsAndHashes(t *testing.T) {
	index := packagestest.NewIndex(
		t, greeter, release{Name: "other", Version: "3"},
		release{Name: "top-level", Version: "2.1", Requires: []string{"greeter"}},
	)
	store := open(index.Config(t))
	wanted := []string{
		"Top_Level[fast] >=2, <3",
		`other (==3); python_version >= "3.10"`,
		"absent; sys_platform == 'win32'",
	}
	lock := lockOf(t, store, wanted...)
	if !regexp.MustCompile(
		`^greeter==1.0 H\nother==3 H\ntop-level==2.1 H\n$`,
	).MatchString(
		regexp.MustCompile(`--hash=sha256:\w{64}`).ReplaceAllString(lock, "H"),
	) {
		t.Errorf("the lock is\n%s", lock)
	}
	slices.Reverse(wanted)
	if again := lockOf(t, open(index.Config(t)), wanted...); again != lock {
		t.Errorf("another store locked\n%s", again)
	}
	if lock := lockOf(t, store, "absent; sys_platform == 'win32'"); lock != "" {
		t.Errorf("a requirement for another system locked %q", lock)
	}
}

func TestQilbeeNeverComesFromAnIndex(t *testing.T) {
	helper := release{Name: "helper", Version: "1", Requires: []string{"qilbee"}}
	index := packagestest.NewIndex(t, helper, release{Name: "qilbee", Version: "9"})
	store := open(index.Config(t))
	lock := lockOf(t, store, "Qilbee[langchain]>=0.1", "helper")
	_, done := acquire(t, store, lock)
	done()
	if !strings.HasPrefix(lock, "helper==1 ") || strings.Contains(lock, "qilbee") || index.Downloads("qilbee") > 0 {
		t.Errorf("qilbee was downloaded %d times, and the lock is\n%s", index.Downloads("qilbee"), lock)
	}
	lockOf(t, open(packagestest.NewIndex(t, helper).Config(t)), "helper") // nor does an index need to have it
	store, _ = withoutUV(t)
	if lock := lockOf(t, store, "qilbee"); lock != "" {
		t.Errorf("qilbee alone has the lock\n%s", lock)
	}
}

func TestUsersSettingsDoNotReachUV(t *testing.T) {
	other := packagestest.NewIndex(t, release{Name: "greeter", Version: "9.0"})
	config := packagestest.NewIndex(t, greeter).Config(t)
	t.Setenv("UV_INDEX", other.URL)
	if lock := lockOf(t, open(config), "greeter"); !strings.HasPrefix(lock, "greeter==1.0 ") {
		t.Errorf("the lock is %s", lock)
	}
}

func TestWhatCannotBeLockedSaysWhatToChange(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	elsewhere := packagestest.NewIndex(t, release{Name: "outsider", Version: "1"})
	index := packagestest.NewIndex(
		t,
		greeter,
		release{Name: "picky", Version: "1", Requires: []string{"greeter>=2"}},
		release{
			Name:     "linker",
			Version:  "1",
			Requires: []string{"outsider @ " + elsewhere.URL + "/outsider/outsider-1-py3-none-any.whl"},
		},
		release{Name: "unbuilt", Version: "1", SourceOnly: true, Files: map[string]string{
			"pyproject.toml": "[build-system]\nrequires = []\nbuild-backend = 'unbuilt'\nbackend-path = ['.']\n",
			"unbuilt.py":     fmt.Sprintf("open(%q, 'w')", ran),
		}},
	)
	store := open(index.Config(t))
	for wanted, says := range map[string]string{
		"greter":                "has no package greter",
		"greeter>=2":            "loosen or remove one",
		"greeter==1.0|picky":    "picky",
		"unbuilt":               "has no wheel",
		"linker":                "needs outsider from a URL",
		"greeter; nonsense > 1": "is not a requirement",
		"greeter; nonsense":     "a requirement is malformed",
	} {
		t.Run(wanted, func(t *testing.T) {
			_, err := store.Resolve(t.Context(), strings.Split(wanted, "|"), "")
			wantRefusal(t, err, contracts.InvalidSource, says)
		})
	}
	_, _, err := store.Acquire(t.Context(), "unbuilt==1 --hash=sha256:"+strings.Repeat("0", 64)+"\n")
	wantRefusal(t, err, contracts.Unavailable, "no longer has a locked wheel")
	if exists(ran) || index.Downloads("unbuilt") > 0 || elsewhere.Downloads("outsider") > 0 {
		t.Error("something other than the index's wheels was fetched or run")
	}
}

// withoutUV shows that a refusal came before uv was needed.
func withoutUV(t *testing.T) (store *packages.Store, dir string) {
	t.Setenv("PATH", "")
	dir = filepath.Join(t.TempDir(), "packages")
	return open(packages.Config{Dir: dir}), dir
}

func TestRequirementsAreOnlyNamesVersionsAndMarkers(t *testing.T) {
	store, _ := withoutUV(t)
	for _, requirement := range []string{
		"", ".", "../a", "a @ https://user:hunter2@example.invalid/a.whl", "a-1-py3-none-any.whl", "a.tar.gz", "a.ZIP[b]", "-e a", "--no-index",
		"a --hash=sha256:00", "a\nb", "a\n", "a\rb", "a # b", "${HOME}", "a; os_name == ' --pre'", "a b", "a=1", "ä", strings.Repeat("a", 257),
	} {
		_, err := store.Resolve(t.Context(), []string{requirement}, "")
		wantRefusal(t, err, contracts.InvalidSource, "give a name")
	}
	_, err := store.Resolve(t.Context(), slices.Repeat([]string{"a"}, 65), "")
	wantRefusal(t, err, contracts.InvalidSource, "the limit is 64")
}

func TestOnlyPackagesNeedUV(t *testing.T) {
	store, dir := withoutUV(t)
	locked := must(store.Resolve(t.Context(), nil, ">=3.10"))
	if locked.Wanted != nil || locked.Lock != "" || exists(dir) {
		t.Errorf("with nothing wanted, got %+v, or a folder", locked)
	}
	_, err := store.Resolve(t.Context(), []string{"a"}, "")
	wantRefusal(t, err, contracts.Unavailable, "install it with")
	_, _, err = store.Acquire(t.Context(), "a==1 --hash=sha256:"+strings.Repeat("0", 64)+"\n")
	wantRefusal(t, err, contracts.Unavailable, "install it with")
}

func TestRequiresPython(t *testing.T) {
	store, _ := withoutUV(t)
	for _, met := range []string{">=3.10", " >3.9 , <4", "==3.*", "~=3.9", "!=3.9.*", ">=3.10.0rc1"} {
		if _, err := store.Resolve(t.Context(), nil, met); err != nil {
			t.Errorf("%s: %v", met, err)
		}
	}
	for says, specifiers := range map[string][]string{
		"the executor has Python 3.": {">=3.99", "<=3.9", "==3", "~=3.9.1", "!=3.*", ">=3,<3.10"},
		"write it like":              {"3.11", "~=3", ">=3.*", "^3.10"},
	} {
		for _, specifier := range specifiers {
			_, err := store.Resolve(t.Context(), nil, specifier)
			wantRefusal(t, err, contracts.InvalidSource, says)
		}
	}
}

// selfSigned stands in for httptest's certificate, which uv refuses because it is an authority's.
func selfSigned() *tls.Config {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "index"},
		IPAddresses: []net.IP{{127, 0, 0, 1}},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(time.Hour),
	}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
}

func TestPrivateIndex(t *testing.T) {
	index := packagestest.NewIndex(t, greeter)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		index.ServeHTTP(w, r)
	}))
	server.TLS = selfSigned()
	server.StartTLS()
	t.Cleanup(server.Close)
	closed := httptest.NewServer(index)
	closed.Close()
	authorities := filepath.Join(t.TempDir(), "ca.pem")
	os.WriteFile(
		authorities, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600,
	)
	storeAt := func(t *testing.T, url, password, caFile string) *packages.Store {
		config := index.Config(t)
		config.Index, config.CAFile = strings.Replace(url, "://", "://user:"+password+"@", 1)+"/simple", caFile
		return open(config)
	}

	store := storeAt(t, server.URL, "hunter2", authorities)
	lock := lockOf(t, store, "greeter")
	dir, _ := acquire(t, store, lock)
	if strings.Contains(lock+fmt.Sprint(contents(dir)), "hunter2") {
		t.Error("the password was kept")
	}
	for name, c := range map[string]struct{ url, password, caFile, says string }{
		"wrong password":    {server.URL, "hunter22", authorities, "credentials"},
		"unknown authority": {server.URL, "hunter2", "", "--ca-file"},
		"not listening":     {closed.URL, "hunter2", "", "cannot reach"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := storeAt(t, c.url, c.password, c.caFile).Resolve(t.Context(), []string{"greeter"}, "")
			if wantRefusal(t, err, contracts.Unavailable, c.says).RetryAfter == 0 {
				t.Error("the caller is not told to try again")
			}
		})
	}
}

func TestOpenRefusesBadSettings(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	for _, config := range []packages.Config{{Index: "user:hunter2@index"}, {Index: "https://user:hunter2@%"}, {UV: absent}, {CAFile: absent}, {MaxBytes: -1}} {
		if _, err := packages.Open(config, interpreter()); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: %v", config, err)
		}
	}
}
