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
	logs    *os.File
	reading sync.WaitGroup
	// said is what keepLogs found, once the reading has ended.
	said string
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

const usualPipeBytes, mostPipeBytes = 64 << 10, 1 << 20

// growPipes lets pipes hold a message at once. Past the user's quota the kernel refuses,
// and makes new pipes small, which is only slower.
func growPipes(size int, pipes ...*os.File) {
	if size <= usualPipeBytes {
		return
	}
	for _, pipe := range pipes {
		if raw, err := pipe.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, min(size, mostPipeBytes)) })
		}
	}
}

// growingPipe grows once it has carried enough to show that much more may follow.
type growingPipe struct {
	pipe  *os.File
	bytes int
}

func (p *growingPipe) Read(buffer []byte) (int, error) {
	n, err := p.pipe.Read(buffer)
	if p.bytes <= usualPipeBytes && p.bytes+n > usualPipeBytes {
		growPipes(mostPipeBytes, p.pipe)
	}
	p.bytes += n
	return n, err
}

// logPipe makes the pipe for a sandbox's descriptors 1 and 2.
func (h *handles) logPipe() (err error) {
	if h.logs, err = h.pipe(0); err != nil {
		return err
	}
	// Lets a job that runs as another user open it again as /dev/stdout.
	return h.logs.Chmod(0o622)
}

// read has a stream read to its end, so that its writer never blocks. reader may be nil.
func (h *handles) read(stream io.Reader, reader func(io.Reader)) {
	h.reading.Go(func() {
		if reader != nil {
			reader(stream)
		}
		_, _ = io.Copy(io.Discard, stream)
	})
}

// keepLogs reads the logs of a sandbox that has no job, which say why it failed.
func (h *handles) keepLogs() {
	h.read(h.logs, func(stream io.Reader) {
		kept, _ := io.ReadAll(io.LimitReader(stream, contracts.MaxLogBytes))
		h.said = strings.TrimSpace(string(kept))
	})
}

// stopReading ends the reading soon, for when the far ends may be with something that will never close them.
func (h *handles) stopReading() {
	_ = h.logs.SetReadDeadline(time.Now().Add(time.Second))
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
