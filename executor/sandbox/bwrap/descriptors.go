package bwrap

import (
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
)

// handles gathers the descriptors to pass to a sandbox, and reads from the near ends of its pipes.
// While a far end is open here, no reader sees the end.
type handles struct {
	files   []*os.File
	readers []*os.File
	reading sync.WaitGroup
}

func (h *handles) close() {
	for _, file := range h.files {
		file.Close()
	}
	h.files = nil
}

// pipe keeps one end of a pipe, which is the only one that does not block.
func (h *handles) pipe(kept int) (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	h.files = append(h.files, os.NewFile(uintptr(ends[1-kept]), "pipe"))
	err := unix.SetNonblock(ends[kept], true)
	return os.NewFile(uintptr(ends[kept]), "pipe"), err
}

// growPipes lets pipes hold a message at once. Past the user's quota the kernel refuses,
// and makes new pipes small, which is only slower.
func growPipes(size int, pipes ...*os.File) {
	const usual, most = 64 << 10, 1 << 20
	if size <= usual {
		return
	}
	for _, pipe := range pipes {
		if raw, err := pipe.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, min(size, most)) })
		}
	}
}

func (h *handles) pipeTo(into *capture) error {
	reader, err := h.pipe(0)
	if err != nil {
		return err
	}
	h.readers = append(h.readers, reader)
	h.reading.Go(func() {
		defer reader.Close()
		into.read(reader)
	})
	// Lets a job that runs as another user open it again as /dev/stdout.
	return reader.Chmod(0o622)
}

// stopReading ends the reading soon, for when the far ends may be with something that will never close them.
func (h *handles) stopReading() {
	for _, reader := range h.readers {
		_ = reader.SetReadDeadline(time.Now().Add(time.Second))
	}
}

// socket keeps each message whole, and tells this side who sent it.
func (h *handles) socket() (*net.UnixConn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours := os.NewFile(uintptr(pair[0]), "socket")
	defer ours.Close()
	h.files = append(h.files, os.NewFile(uintptr(pair[1]), "socket"))
	if err := unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err != nil {
		return nil, err
	}
	conn, err := net.FileConn(ours)
	socket, _ := conn.(*net.UnixConn)
	return socket, err
}

// content hands bytes over in a file that exists only in memory.
func (h *handles) content(content []byte) error {
	descriptor, err := unix.MemfdCreate("qilbee", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(descriptor), "memfd")
	h.files = append(h.files, file)
	_, err = file.WriteAt(content, 0)
	return err
}

// capture keeps the start of a stream, and discards the rest so that its writer never blocks.
type capture struct {
	limit     int
	kept      []byte
	truncated bool
}

func (c *capture) read(stream io.Reader) {
	c.kept, _ = io.ReadAll(io.LimitReader(stream, int64(c.limit)))
	if len(c.kept) == c.limit {
		rest, _ := io.Copy(io.Discard, stream)
		c.truncated = rest > 0
	}
}

func (c *capture) text() (text string, truncated bool) {
	text = strings.ToValidUTF8(string(c.kept), "\ufffd")
	if !c.truncated && len(text) <= c.limit {
		return text, false
	}
	text = strings.ToValidUTF8(text[:min(len(text), c.limit)], "")
	return text + "\n[logs cut at the limit of " + contracts.FormatBytes(int64(c.limit)) + "]\n", true
}
