package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/internal/transfer"
)

const (
	// A file is copied to the server, to the executor, by the tool, to the executor's
	// disk, to the server and to the client. The three that are stored are flushed.
	copies, storedCopies = 6, 3
	// It is hashed by whoever sends it and whoever takes it, but not by the tool that reads it.
	hashes = 9
	// longRounds is how many rounds a measure gets, at most, if each takes half a minute.
	longRounds = 3
)

// appendSource returns a new file, since one that is returned as it came would not be copied.
const appendSource = `import shutil
from pathlib import Path
def append(given: Path) -> Path:
    shutil.copyfile(given, "longer")
    with open("longer", "ab") as longer:
        longer.write(b"!")
    return Path("longer")
`

// files sends a large file through the command, to a tool that returns it with one more byte.
func (b *bench) files(ctx context.Context) error {
	s, err := b.startServer(ctx)
	if err != nil {
		return err
	}
	dir, err := b.tempDir()
	if err != nil {
		return err
	}
	if err := shipAppend(ctx, s.client); err != nil {
		return err
	}
	path := filepath.Join(dir, "given")
	if _, err := s.roundTrip(ctx, path, 2*mebibyte); err != nil { // which only warms up
		return err
	}
	server, errServer := watchPeak(s.Cmd.Process.Pid)
	executor, errExecutor := watchPeak(s.executor)
	if err := errors.Join(errServer, errExecutor); err != nil {
		return err
	}
	var ratios, ours, plain []float64
	for range min(b.rounds, longRounds) {
		took, err := s.roundTrip(ctx, path, int64(b.fileMiB)*mebibyte)
		if err != nil {
			return err
		}
		baseline, err := copyAndHash(path)
		if err != nil {
			return err
		}
		ratios, ours, plain = append(ratios, took/baseline), append(ours, took), append(plain, baseline)
	}
	b.judge(
		fmt.Sprintf("files, %d MiB in and out against copying and hashing it", b.fileMiB),
		atMost(3),
		"times",
		ratios...)
	detail("Qilbee", "%s", spread(ours, "s"))
	detail("copies and hashes", "%s", spread(plain, "s"))
	for i, growth := range []func() (float64, error){server, executor} {
		bytes, err := growth()
		if err != nil {
			return err
		}
		b.judge("files, growth of the "+[]string{"server", "executor"}[i]+"'s memory", under(64), "MiB", bytes/mebibyte)
	}
	return nil
}

func shipAppend(ctx context.Context, c *client.Client) error {
	profiles, err := client.Collect(c.Profiles(ctx))
	if err != nil {
		return err
	}
	spec := profiles[0].Spec // dev starts with one
	spec.Limits.WallMS, spec.Limits.FileBytes, spec.Limits.MemoryBytes = 300_000, contracts.MaxFileBytes, 3<<30
	if _, err := c.CreateProfile(ctx, "files", contracts.ProfileRequest{Spec: spec}); err != nil {
		return err
	}
	return programs.Ship(ctx, c, "append", contracts.EvaluationRequest{
		Tool: "append", Push: &contracts.PushRequest{Source: appendSource, Profile: "files", Grant: true},
		Cases: []contracts.Case{{Input: []byte(`{"given": {"text": ""}}`), Succeeds: true}},
	})
}

// roundTrip writes a new file that does not compress, and gives the seconds that its call takes.
func (s *server) roundTrip(ctx context.Context, path string, size int64) (float64, error) {
	var seed [32]byte
	rand.Read(seed[:])
	expected := digest.NewHasher()
	if err := writeFile(
		path,
		io.TeeReader(io.LimitReader(mathrand.NewChaCha8(seed), size), expected),
		true,
	); err != nil {
		return 0, err
	}
	expected.Write([]byte("!"))
	out := path + ".out"
	defer func() { _ = os.RemoveAll(out) }()
	start := time.Now()
	result, err := s.bin.Qilbee(
		ctx,
		s.Config,
		nil,
		"call",
		"append",
		"--file",
		"given="+path,
		"--out",
		out,
		"--wait",
		"10m",
	)
	took := time.Since(start).Seconds()
	if err != nil || result.Status != 0 {
		return 0, errors.Join(err, fmt.Errorf("qilbee call exited with %d: %.300s", result.Status, result.Stderr))
	}
	got, err := hashFile(filepath.Join(out, "longer"))
	if err == nil && got != expected.Digest() {
		err = errors.New("the file did not come back")
	}
	return took, err
}

// copyAndHash gives the seconds that one thread takes to copy and hash a file as often as a call does.
// The copies stay until the end, since a virtual machine fills memory that was just freed many times faster.
func copyAndHash(path string) (float64, error) {
	folder := path + ".copies"
	if err := os.Mkdir(folder, 0o700); err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	start := time.Now()
	for i := range copies {
		source, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		err = writeFile(filepath.Join(folder, strconv.Itoa(i)), source, i < storedCopies)
		if err := errors.Join(err, source.Close()); err != nil {
			return 0, err
		}
	}
	for range hashes {
		if _, err := hashFile(path); err != nil {
			return 0, err
		}
	}
	return time.Since(start).Seconds(), nil
}

func writeFile(path string, content io.Reader, flush bool) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if _, err = transfer.Copy(file, content); err == nil && flush {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func hashFile(path string) (digest.Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hasher := digest.NewHasher()
	_, err = transfer.Copy(hasher, file)
	return hasher.Digest(), err
}
