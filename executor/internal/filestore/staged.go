package filestore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/sandboxdir"
)

// dataIdleLimit is how long a tool's data file stays once no operation holds it.
const dataIdleLimit = 10 * time.Minute

// Staged has the files that a platform has sent for operations. The operations of one tenant share
// them. None outlives the process, so none is flushed. It is safe for concurrent use.
type Staged struct {
	home string

	mu sync.Mutex
	// dir is nil until first use. The files are in filesDir, which no sandbox can enter.
	dir               *sandboxdir.Dir
	filesDir, linkDir string
	files             map[fileKey]*stagedFile
	holds             map[string]*hold
	// awaitedBytes is the room that has been promised to files that have yet to arrive.
	awaitedBytes int64
	// dropped are the paths that unlock removes.
	dropped []string
}

type fileKey struct {
	tenant string
	contracts.Content
}

type stagedFile struct {
	key  fileKey
	path string
	// turn is held by whoever is writing it.
	turn            chan struct{}
	present, isData bool
	holders         int
	// idle runs while it is a data file with no holder.
	idle *time.Timer
}

// NewStaged returns a store that keeps its files in or through home. It creates nothing yet.
func NewStaged(home string) *Staged {
	return &Staged{home: home, files: map[fileKey]*stagedFile{}, holds: map[string]*hold{}}
}

// Wipe removes what an earlier process left. Call it before any other method.
func (s *Staged) Wipe() error {
	if _, err := os.Lstat(s.home); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return s.prepare()
}

func (s *Staged) prepare() error {
	if s.dir != nil {
		return nil
	}
	dir, err := sandboxdir.Open(s.home)
	if err != nil {
		return fmt.Errorf("prepare the folder for files: %w", err)
	}
	files, links := filepath.Join(dir.Path, "files"), filepath.Join(dir.Path, "links")
	// The name is new each time, since a warm sandbox may still have the last folder mounted.
	s.filesDir, s.linkDir = files, filepath.Join(links, rand.Text())
	err = errors.Join(os.RemoveAll(files), os.RemoveAll(links))
	err = errors.Join(err, os.Mkdir(files, 0o700), sandboxdir.Make(links), sandboxdir.Make(s.linkDir))
	if err == nil {
		s.dir = dir
	}
	return err
}

// unlock removes files only afterwards, since a large one takes a while.
func (s *Staged) unlock() {
	dropped := s.dropped
	s.dropped = nil
	s.mu.Unlock()
	for _, path := range dropped {
		_ = os.Remove(path) // the next start takes any that is left
	}
}

// Stage is as in executor.FileStore.
func (s *Staged) Stage(staging executor.Staging) (missing []digest.Digest, err error) {
	if err := checkStaging(staging); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.unlock()
	if h := s.holds[staging.Operation]; h != nil && h.tenant != staging.Tenant {
		return nil, contracts.InvalidRequest.Errorf("the operation has files of another tenant")
	}
	if err := s.prepare(); err != nil {
		return nil, contracts.Unavailable.Retryf("the executor cannot keep files: %v", err)
	}
	wanted := map[contracts.Content]bool{}
	for _, content := range slices.Concat(staging.Inputs, staging.Data) {
		wanted[content] = true
	}
	if err := s.makeRoom(staging.Tenant, wanted); err != nil {
		return nil, err
	}
	h := s.renew(staging.Tenant, staging.Operation)
	for i, content := range slices.Concat(staging.Inputs, staging.Data) {
		file := s.add(h, content)
		file.isData = file.isData || i >= len(staging.Inputs)
		if !file.present && !slices.Contains(missing, content.Digest) {
			missing = append(missing, content.Digest)
		}
	}
	return missing, nil
}

func checkStaging(staging executor.Staging) error {
	if max(len(staging.Inputs), len(staging.Data)) > contracts.MaxFiles {
		const format = "an operation may have at most %d input files, and as many data files"
		return contracts.LimitExceeded.Errorf(format, contracts.MaxFiles)
	}
	for _, content := range slices.Concat(staging.Inputs, staging.Data) {
		switch {
		case !content.Digest.Valid() || content.Size < 0:
			return contracts.InvalidRequest.Errorf("a file needs a size and a SHA-256 digest")
		case content.Size > contracts.MaxFileBytes:
			limit := contracts.FormatBytes(contracts.MaxFileBytes)
			return contracts.LimitExceeded.Errorf("a file is over the limit of %s", limit)
		}
	}
	return nil
}

// makeRoom refuses files that the disk could not take. It first gives up the idle ones.
func (s *Staged) makeRoom(tenant string, wanted map[contracts.Content]bool) error {
	var needed int64
	for content := range wanted {
		if s.files[fileKey{tenant, content}] == nil {
			needed += content.Size
		}
	}
	if needed == 0 {
		return nil
	}
	free, err := room(s.filesDir)
	if err != nil || needed <= free-s.awaitedBytes {
		return err
	}
	freed := s.dropIdle(func(key fileKey) bool { return key.tenant == tenant && wanted[key.Content] })
	if needed <= free+freed-s.awaitedBytes {
		return nil
	}
	return contracts.Overloaded.Retryf("the executor's disk has no room for %d more bytes of files", needed)
}

// add makes a hold one of a file's holders.
func (s *Staged) add(h *hold, content contracts.Content) *stagedFile {
	key := fileKey{h.tenant, content}
	file := s.files[key]
	if file == nil {
		file = &stagedFile{key: key, path: filepath.Join(s.filesDir, rand.Text()), turn: make(chan struct{}, 1)}
		s.files[key] = file
		s.awaitedBytes += content.Size
	}
	if file.idle != nil {
		file.idle.Stop()
		file.idle = nil
	}
	if h.files[content] == nil {
		h.files[content] = file
		file.holders++
	}
	return file
}

// letGo takes a holder from a file.
func (s *Staged) letGo(file *stagedFile) {
	file.holders--
	switch {
	case file.holders > 0:
	case file.isData && file.present:
		var idle *time.Timer
		idle = time.AfterFunc(dataIdleLimit, func() {
			s.mu.Lock()
			defer s.unlock()
			if file.idle == idle {
				s.drop(file)
			}
		})
		file.idle = idle
	default:
		s.drop(file)
	}
}

func (s *Staged) drop(file *stagedFile) {
	delete(s.files, file.key)
	file.idle = nil
	if file.present {
		s.dropped = append(s.dropped, file.path)
	} else {
		s.awaitedBytes -= file.key.Size
	}
}

func (s *Staged) dropIdle(spare func(fileKey) bool) (freedBytes int64) {
	for key, file := range s.files {
		if file.idle != nil && !spare(key) {
			file.idle.Stop()
			s.drop(file)
			freedBytes += key.Size
		}
	}
	return freedBytes
}

// DropTenant removes every file of a tenant that is not in use, its data files too.
func (s *Staged) DropTenant(tenant string) {
	s.mu.Lock()
	defer s.unlock()
	for _, h := range s.holds {
		if h.tenant == tenant {
			s.release(h)
		}
	}
	s.dropIdle(func(key fileKey) bool { return key.tenant != tenant })
}

// Close removes every file that is not in use.
func (s *Staged) Close() {
	s.mu.Lock()
	defer s.unlock()
	for _, h := range s.holds {
		s.release(h)
	}
	s.dropIdle(func(fileKey) bool { return false })
}
