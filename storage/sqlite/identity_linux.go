package sqlite

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// fileIdentity survives a rename. An inode alone is often given again to the next new file.
func fileIdentity(path string) (string, error) {
	var file unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &file); err != nil {
		return "", fmt.Errorf("stat %s: %w", path, err)
	}
	return fmt.Sprintf("%d/%d.%09d", file.Ino, file.Btime.Sec, file.Btime.Nsec), nil
}
