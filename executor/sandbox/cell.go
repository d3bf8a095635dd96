package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
)

// cell is a sandbox for one job, made ahead of it, with this side's ends of its descriptors.
type cell struct {
	handover
	stdin        *os.File
	logs, result capture
	control      *net.UnixConn
	supervisor   *os.Process
	listeners    []net.Listener
	group        *cgroup
}

// newCell returns a cell whose job is waiting for its input.
func (s *Sandbox) newCell(t *template, job Job, ports int) (*cell, error) {
	c := &cell{logs: capture{limit: contracts.MaxLogBytes}, result: capture{limit: job.ResultBytes}}
	err := c.connect()
	if err == nil {
		c.group, err = s.cgroups.create(job.Tenant, job.Profile.Limits.MemoryBytes)
	}
	if err == nil {
		err = c.group.openEntrances(&c.handover)
	}
	if err == nil {
		err = t.fork(c.files)
	}
	if c.close(); err == nil {
		err = c.awaitReady(ports)
	}
	if err == nil {
		err = c.group.add(c.supervisor.Pid)
	}
	if err == nil {
		_, err = c.control.Write([]byte{1})
	}
	if err != nil {
		c.discard()
		return nil, fmt.Errorf("%w %s", err, strings.TrimSpace(string(c.logs.kept)))
	}
	return c, nil
}

// connect makes the descriptors in the order that the template takes them.
func (c *cell) connect() error {
	var errStdin, errControl error
	c.stdin, errStdin = c.pipe(1)
	errOutputs := errors.Join(c.pipeTo(&c.logs), c.pipeTo(&c.result))
	c.control, errControl = c.socket()
	return errors.Join(errStdin, errOutputs, errControl)
}

// awaitReady reads the supervisor's first message. The kernel adds who sent it, and it carries
// a listener for each port. Those belong to the job's network namespace, so nothing else can reach them.
func (c *cell) awaitReady(ports int) error {
	_ = c.control.SetDeadline(time.Now().Add(startPatience))
	defer c.control.SetDeadline(time.Time{}) //nolint:errcheck // it fails only once closed
	extra := make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(4*ports))
	_, length, _, _, err := c.control.ReadMsgUnix(make([]byte, 1), extra)
	if err != nil {
		return err
	}
	messages, err := unix.ParseSocketControlMessage(extra[:length])
	for _, message := range messages {
		if sender, errSender := unix.ParseUnixCredentials(&message); errSender == nil && sender.Pid > 0 {
			c.supervisor, _ = os.FindProcess(int(sender.Pid))
		}
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, descriptor := range descriptors {
			err = errors.Join(err, c.listen(os.NewFile(uintptr(descriptor), "listener")))
		}
	}
	if c.supervisor == nil || len(c.listeners) != ports {
		return cmp.Or(err, errors.New("the supervisor did not start"))
	}
	return err
}

func (c *cell) listen(file *os.File) error {
	listener, err := net.FileListener(file)
	if err == nil {
		c.listeners = append(c.listeners, listener)
	}
	return errors.Join(err, file.Close())
}

// release ends the cell if it has not ended, and waits for all its output. When
// its supervisor ends, the kernel ends every process under that.
func (c *cell) release() {
	if c.supervisor != nil {
		_ = c.supervisor.Kill()
		_ = c.supervisor.Release()
	}
	if c.control != nil {
		c.control.Close()
	}
	for _, listener := range c.listeners {
		listener.Close()
	}
	c.stdin.Close()
	c.reading.Wait()
}

func (c *cell) discard() {
	c.cutOff()
	c.release()
	c.group.remove()
}
