package cli

import (
	"io"
	"os"
)

// createTemporary makes a private file. Except on Windows, not even a crash leaves it behind.
func createTemporary() (*os.File, error) {
	file, err := os.CreateTemp("", "qilbee-")
	if err == nil {
		_ = os.Remove(file.Name())
	}
	return file, err
}

func removeTemporary(file *os.File) {
	file.Close()
	_ = os.Remove(file.Name())
}

// section reads a temporary file from an offset of its own.
type section struct {
	*io.SectionReader
	done func()
}

func (s section) Close() error {
	s.done()
	return nil
}
