package sandbox

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
)

const supervisorPath = "/qilbee/supervisor.py"

//go:embed supervisor.py
var supervisorSource []byte

// The descriptors that bubblewrap inherits, in the order that start makes them.
const (
	_ = 3 + iota // the result
	_            // the supervisor's control socket
	fdInfo
	fdFilter
)

// process is one bubblewrap, and this side's ends of its descriptors.
type process struct {
	cmd          *exec.Cmd
	control      *net.UnixConn
	info         *os.File
	listeners    []net.Listener
	logs, result capture
	reading      sync.WaitGroup
	// inherited are the child's ends. While one is open here, no reader sees the end.
	inherited []*os.File
}

func (s *Sandbox) start(job Job) (*process, error) {
	p := &process{logs: capture{limit: contracts.MaxLogBytes}, result: capture{limit: job.ResultBytes}}
	err := p.start(s, job)
	for _, file := range p.inherited {
		file.Close()
	}
	if err != nil {
		p.release()
		return nil, err
	}
	return p, nil
}

func (p *process) start(s *Sandbox, job Job) error {
	if err := errors.Join(p.pipeTo(&p.result), p.connectControl(), p.pipeInfo(), p.inherit(s.filter)); err != nil {
		return err
	}
	files, err := p.copyFiles(job)
	if err != nil {
		return err
	}
	extra := p.inherited
	if err := p.pipeTo(&p.logs); err != nil {
		return err
	}
	logs := p.inherited[len(extra)]

	p.cmd = exec.Command(s.bwrap, s.arguments(job, files)...) //nolint:noctx // a job is stopped through its supervisor, which then measures it
	p.cmd.Env, p.cmd.Dir, p.cmd.WaitDelay = []string{}, "/", time.Second
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr, p.cmd.ExtraFiles = bytes.NewReader(job.Stdin), logs, logs, extra
	// Its own group keeps a terminal's Ctrl-C from reaching it.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		p.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return p.cmd.Start()
}

func (p *process) pipeTo(into *capture) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	p.inherited = append(p.inherited, writer)
	p.reading.Go(func() {
		defer reader.Close()
		_, _ = io.Copy(into, reader)
	})
	// Lets a job that runs as another user open it again as /dev/stdout.
	return writer.Chmod(0o622)
}

func (p *process) pipeInfo() error {
	reader, writer, err := os.Pipe()
	if err == nil {
		p.info, p.inherited = reader, append(p.inherited, writer)
	}
	return err
}

func (p *process) connectControl() error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours := os.NewFile(uintptr(pair[0]), "control")
	defer ours.Close()
	p.inherited = append(p.inherited, os.NewFile(uintptr(pair[1]), "control"))
	conn, err := net.FileConn(ours)
	p.control, _ = conn.(*net.UnixConn)
	return err
}

// inherit hands content to bubblewrap in a file that exists only in memory.
func (p *process) inherit(content []byte) error {
	descriptor, err := unix.MemfdCreate("qilbee", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(descriptor), "memfd")
	p.inherited = append(p.inherited, file)
	_, err = file.WriteAt(content, 0)
	return err
}

func (p *process) copyFiles(job Job) (arguments []string, err error) {
	// With a user to look up, Path.home() and the like work.
	files := map[string][]byte{supervisorPath: supervisorSource, "/etc/passwd": fmt.Appendf(nil, "tool:x:%d:%[1]d::/tmp:/bin/sh\n", nobody)}
	maps.Copy(files, job.Files)
	for name, source := range job.Modules {
		files[filepath.Join(filepath.Dir(supervisorPath), name+".py")] = source
	}
	for path, content := range files {
		arguments = append(arguments, "--file", strconv.Itoa(3+len(p.inherited)), path)
		err = errors.Join(err, p.inherit(content))
	}
	return arguments, err
}

// release ends the sandbox if it has not ended, and waits for all its output.
// Closing the control socket ends a supervisor that is not yet tied to
// bubblewrap's life; the kernel then ends every process under it.
func (p *process) release() {
	if p.control != nil {
		p.control.Close()
	}
	for _, listener := range p.listeners {
		listener.Close()
	}
	if p.info != nil {
		p.info.Close()
	}
	if p.cmd != nil && p.cmd.Process != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	}
	p.reading.Wait()
}

// capture keeps the start of a stream, and discards the rest so that its writer never blocks.
type capture struct {
	limit     int
	kept      []byte
	truncated bool
}

func (c *capture) Write(p []byte) (int, error) {
	room := min(len(p), c.limit-len(c.kept))
	c.kept = append(c.kept, p[:room]...)
	c.truncated = c.truncated || room < len(p)
	return len(p), nil
}
