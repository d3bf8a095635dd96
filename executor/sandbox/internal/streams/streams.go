// Package streams makes the pipes and sockets of a sandbox, and carries a job's input and output over them.
package streams

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// Streams gathers the descriptors to pass to a sandbox, and reads from the near ends of its pipes.
// While a far end is open here, no reader sees the end.
type Streams struct {
	// Far are the far ends, in the order in which they were made.
	Far                 []*os.File
	stdin, logs, result *os.File
	reading             sync.WaitGroup
	// Said is what KeepLogs found, once Finish has returned.
	Said string
}

// CloseFar closes the far ends, once the sandbox has them.
func (h *Streams) CloseFar() {
	for _, file := range h.Far {
		file.Close()
	}
	h.Far = nil
}

// pipe keeps one end of a pipe, which is the only one that does not block.
func (h *Streams) pipe(kept int) (*os.File, error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	h.Far = append(h.Far, os.NewFile(uintptr(ends[1-kept]), "pipe"))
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

// LogPipe makes the pipe for a sandbox's descriptors 1 and 2.
func (h *Streams) LogPipe() (err error) {
	if h.logs, err = h.pipe(0); err != nil {
		return err
	}
	// Lets a job that runs as another user open it again as /dev/stdout.
	return h.logs.Chmod(0o622)
}

// read has a stream read to its end, so that its writer never blocks. reader may be nil.
func (h *Streams) read(stream io.Reader, reader func(io.Reader)) {
	h.reading.Go(func() {
		if reader != nil {
			reader(stream)
		}
		_, _ = io.Copy(io.Discard, stream)
	})
}

// KeepLogs reads the logs of a sandbox that has no job, which say why it failed.
func (h *Streams) KeepLogs() {
	h.read(h.logs, func(stream io.Reader) {
		kept, _ := io.ReadAll(io.LimitReader(stream, contracts.MaxLogBytes))
		h.Said = strings.TrimSpace(string(kept))
	})
}

// StopReading ends the reading soon, for when the far ends may be with something that will never close them.
func (h *Streams) StopReading() {
	_ = h.logs.SetReadDeadline(time.Now().Add(time.Second))
}

// Socket keeps each message whole, and tells this side who sent it.
func (h *Streams) Socket() (*net.UnixConn, error) { return h.socket(unix.SOCK_SEQPACKET) }

// StreamSocket carries bytes, as a TCP connection does.
func (h *Streams) StreamSocket() (*net.UnixConn, error) { return h.socket(unix.SOCK_STREAM) }

func (h *Streams) socket(kind int) (*net.UnixConn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours := os.NewFile(uintptr(pair[0]), "socket")
	defer ours.Close()
	h.Far = append(h.Far, os.NewFile(uintptr(pair[1]), "socket"))
	if err := unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err != nil {
		return nil, err
	}
	conn, err := net.FileConn(ours)
	socket, _ := conn.(*net.UnixConn)
	return socket, err
}

// Content hands bytes over in a file that exists only in memory.
func (h *Streams) Content(content []byte) error {
	descriptor, err := unix.MemfdCreate("qilbee", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(descriptor), "memfd")
	h.Far = append(h.Far, file)
	_, err = file.WriteAt(content, 0)
	return err
}

// JobPipes makes the pipes for a job's input, its logs and its result, in that order.
func (h *Streams) JobPipes() error {
	var errStdin, errResult error
	h.stdin, errStdin = h.pipe(1)
	errLogs := h.LogPipe()
	h.result, errResult = h.pipe(0)
	return errors.Join(errStdin, errLogs, errResult)
}

// Attach gives the job an input, and has its output read.
func (h *Streams) Attach(job sandbox.Job, input [][]byte) {
	h.send(input)
	h.read(h.logs, job.ReadLogs)
	h.read(&growingPipe{pipe: h.result}, job.ReadResult)
}

// send writes the job's whole input, without waiting for the job to read it.
func (h *Streams) send(parts [][]byte) {
	write := func(parts ...[]byte) {
		defer h.stdin.Close()
		for _, part := range parts {
			_, _ = h.stdin.Write(part)
		}
	}
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	// The smallest pipe takes a page at once.
	if size <= os.Getpagesize() {
		write(slices.Concat(parts...))
	} else {
		// A job with a large input often has a large result.
		growPipes(size, h.stdin, h.result)
		h.reading.Go(func() { write(parts...) })
	}
}

// Finish waits for the end of all the output, and closes the pipes.
func (h *Streams) Finish() {
	h.stdin.Close()
	h.reading.Wait()
	h.logs.Close()
	h.result.Close()
}
