package bwrap

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/cgroup"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/streams"
)

// instance is a sandbox for one job, made ahead of it, with this side's ends of its descriptors.
type instance struct {
	streams.Streams
	control    *net.UnixConn
	supervisor *os.Process
	listeners  []net.Listener
	group      *cgroup.Group
	folder     layout.HostFolder
	// templateBytes is its template's memory, and commandBytes that of a command which was started ahead.
	templateBytes, commandBytes int64
	// reusable is whether its job left the group fit for another.
	reusable bool
}

// newInstance returns an instance whose job is waiting for its input.
func (b *Isolation) newInstance(t *template, job sandbox.Job, services int) (*instance, error) {
	in := new(instance)
	err := in.connect()
	if err == nil {
		in.group, err = t.takeGroup(b.cgroups, job)
	}
	if err == nil {
		in.folder, err = t.folder.NewChild(layout.InputsPart, layout.SourcesPart)
	}
	if err == nil {
		err = t.fork(in.Far, in.group, in.folder)
	}
	in.CloseFar()
	if err == nil {
		err = in.awaitReady(services)
	}
	if err != nil {
		in.discard()
		return nil, fmt.Errorf("%w %s", err, in.Said)
	}
	return in, nil
}

// connect makes the descriptors in the order that the template takes them.
func (in *instance) connect() (err error) {
	errPipes := in.JobPipes()
	in.control, err = in.Socket()
	return errors.Join(errPipes, err)
}

// awaitReady waits until the supervisor is in its cgroup, and has forked the job's process.
func (in *instance) awaitReady(services int) error {
	_ = in.control.SetDeadline(time.Now().Add(startTimeout))
	defer in.control.SetDeadline(time.Time{}) //nolint:errcheck // it fails only once closed
	if in.group.NeedsMove() {
		if err := in.receive(0); err != nil {
			return err
		}
		if err := in.group.Move(in.supervisor.Pid); err != nil {
			return err
		}
		if _, err := in.control.Write([]byte{1}); err != nil {
			return err
		}
	}
	return in.receive(services)
}

// receive reads a message that the supervisor sends before its job. The kernel adds who sent it, and it
// carries a listener for each service. Those belong to the job's network namespace, so nothing else can reach them.
func (in *instance) receive(services int) error {
	text, extra := make([]byte, 40), make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(4*services))
	length, extraLength, _, _, err := in.control.ReadMsgUnix(text, extra)
	if err != nil {
		return err
	}
	template, command, _ := strings.Cut(string(text[:length]), " ")
	in.templateBytes, _ = strconv.ParseInt(template, 10, 64)
	in.commandBytes, _ = strconv.ParseInt(command, 10, 64)
	messages, err := unix.ParseSocketControlMessage(extra[:extraLength])
	for _, message := range messages {
		sender, errSender := unix.ParseUnixCredentials(&message)
		if errSender == nil && sender.Pid > 0 && in.supervisor == nil {
			in.supervisor, _ = os.FindProcess(int(sender.Pid))
		}
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, descriptor := range descriptors {
			err = errors.Join(err, in.listen(os.NewFile(uintptr(descriptor), "listener")))
		}
	}
	if in.supervisor == nil || length == 0 || len(in.listeners) != services {
		return cmp.Or(err, errors.New("the supervisor did not start"))
	}
	return err
}

func (in *instance) listen(file *os.File) error {
	listener, err := net.FileListener(file)
	if err == nil {
		in.listeners = append(in.listeners, listener)
	}
	return errors.Join(err, file.Close())
}

// release ends the instance if it has not ended, and waits for all its output. When
// its supervisor ends, the kernel ends every process under that.
func (in *instance) release() {
	if in.supervisor != nil {
		_ = in.supervisor.Kill()
		_ = in.supervisor.Release()
	}
	if in.control != nil {
		in.control.Close()
	}
	for _, listener := range in.listeners {
		listener.Close()
	}
	in.Finish()
	in.folder.Remove()
}

func (in *instance) discard() {
	in.KeepLogs()
	in.StopReading()
	in.release()
	in.group.Remove()
}
