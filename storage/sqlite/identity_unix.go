//go:build unix

package sqlite

import (
	"context"
	"strconv"
	"syscall"
)

// Identity implements storage.Identifier. It is the file's inode, which survives a rename and no copy.
func (s *Store) Identity(context.Context) (string, error) {
	return strconv.FormatUint(s.file.Sys().(*syscall.Stat_t).Ino, 10), nil //nolint:forcetypeassert // it is on every Unix
}
