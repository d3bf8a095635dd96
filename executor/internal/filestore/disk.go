// Package filestore keeps calls' files on an executor's disk: those that are
// staged for operations, and those that operations write.
package filestore

import (
	"errors"
	"os"
	"syscall"
)

// marginBytes is left free for the journal.
const marginBytes = 16 << 20

// room is how many more bytes of files a folder may take.
func room(dir string) (int64, error) {
	var space syscall.Statfs_t
	err := syscall.Statfs(dir, &space)
	return int64(space.Bavail*uint64(space.Bsize)) - marginBytes, err
}

func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
