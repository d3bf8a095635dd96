// Package s3test gives a test a real S3-compatible server of its own, which is SeaweedFS.
package s3test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/qilbee-tools/platform/internal/wait"
	"github.com/qilbee-tools/platform/storage/s3"
)

const (
	region       = "us-east-1"
	startTimeout = time.Minute
)

// keysFormat gives tests a key that is no administrator's, for whom a write would create an absent bucket.
const keysFormat = `{"identities": [
	{"name": "admin", "credentials": [{"accessKey": "admin", "secretKey": %q}], "actions": ["Admin"]},
	{"name": "qilbee", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Read", "Write", "List"]}]}`

// Server is a SeaweedFS on loopback.
type Server struct {
	// Admin can do anything there.
	Admin *minio.Client

	tb      testing.TB
	config  s3.Config
	command []string
	dir     string
	stop    func()
}

// Start runs the weed on PATH until the test ends. With none it skips the test, except under CI, where it fails it.
//
// It takes two seconds. SeaweedFS 4.18 then holds writes, after the first, until it has
// run for 15 seconds. So start it before the rest of a test's parts, and share it among subtests.
func Start(tb testing.TB) *Server {
	tb.Helper()
	program, err := exec.LookPath("weed")
	if err != nil && os.Getenv("CI") == "" {
		tb.Skip("weed, of SeaweedFS, is not on PATH; make test puts it there")
	}
	check(tb, err)
	s := &Server{tb: tb, dir: tb.TempDir(), command: []string{
		program, "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-master.peers=none", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=1024", "-volume.max=1000", "-volume.minFreeSpace=0", "-s3", "-s3.port.iceberg=0",
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-s3.config=keys.json",
	}}
	var address string
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		port, grpc := reservePort(tb), reservePort(tb)
		s.command = append(s.command, fmt.Sprint("-", part, ".port=", port), fmt.Sprint("-", part, ".port.grpc=", grpc))
		address = fmt.Sprint("127.0.0.1:", port)
		// No flag moves this socket.
		tb.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, grpc)) })
	}
	s.config = s3.Config{
		Endpoint: "http://" + address, Region: region, AccessKeyID: rand.Text(), SecretAccessKey: rand.Text(),
	}
	adminSecret := rand.Text()
	keys := fmt.Appendf(nil, keysFormat, adminSecret, s.config.AccessKeyID, s.config.SecretAccessKey)
	check(tb, os.WriteFile(filepath.Join(s.dir, "keys.json"), keys, 0o600))
	login := credentials.NewStaticV4("admin", adminSecret, "")
	s.Admin, err = minio.New(address, &minio.Options{Creds: login, Region: region, MaxRetries: 1})
	check(tb, err)
	tb.Cleanup(s.Stop)
	s.Resume()
	return s
}

// Bucket makes an empty bucket, and returns what s3.New needs to use it.
func (s *Server) Bucket(tb testing.TB) s3.Config {
	tb.Helper()
	config := s.config
	config.Bucket = strings.ToLower(rand.Text())
	check(tb, s.Admin.MakeBucket(tb.Context(), config.Bucket, minio.MakeBucketOptions{}))
	return config
}

// Stop kills the server.
func (s *Server) Stop() {
	if s.stop != nil {
		s.stop()
	}
}

// Resume starts a stopped server again, at its address and with its data, and waits until it answers.
// It then holds reads and writes of objects for up to 15 seconds.
func (s *Server) Resume() {
	s.tb.Helper()
	running, cancel := context.WithCancel(s.tb.Context())
	cmd := exec.CommandContext(running, s.command[0], s.command[1:]...)
	var log bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, &log, &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = []string{"HOME=" + s.dir}
	check(s.tb, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer cancel()
		_ = cmd.Wait()
	}()
	s.stop = func() {
		cancel()
		<-ended
	}
	if err := s.await(running); err != nil {
		s.stop()
		s.tb.Fatalf("SeaweedFS did not start: %v\n%s", err, log.String())
	}
}

func (s *Server) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		_, err := s.Admin.ListBuckets(ctx)
		if err == nil || !wait.Sleep(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

// reservePort binds a port until the test ends, and does not listen. The server
// can still listen there, and nothing is given the port while it starts or is stopped.
func reservePort(tb testing.TB) int {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	check(tb, err)
	tb.Cleanup(func() { _ = syscall.Close(socket) })
	check(tb, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	check(tb, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	bound, err := syscall.Getsockname(socket)
	check(tb, err)
	return bound.(*syscall.SockaddrInet4).Port //nolint:forcetypeassert // it is the socket's family
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
