package bwrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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

// instance is a sandbox for one job, made ahead of it, with this side's ends of its descriptors.
type instance struct {
	handles
	stdin        *os.File
	logs, result capture
	control      *net.UnixConn
	supervisor   *os.Process
	listeners    []net.Listener
	group        *cgroup
}

// newInstance returns an instance whose job is waiting for its input.
func (b *Isolation) newInstance(t *template, job sandbox.Job, ports int) (*instance, error) {
	in := &instance{logs: capture{limit: contracts.MaxLogBytes}, result: capture{limit: job.ResultBytes}}
	err := in.connect()
	if err == nil {
		in.group, err = b.cgroups.create(job.Tenant, job.Profile.Limits.MemoryBytes)
	}
	if err == nil {
		err = in.group.openJoinFiles(&in.handles)
	}
	if err == nil {
		err = t.fork(in.files)
	}
	in.close()
	if err == nil {
		err = in.awaitReady(ports)
	}
	if err == nil {
		err = in.group.add(in.supervisor.Pid)
	}
	if err == nil {
		_, err = in.control.Write([]byte{1})
	}
	if err != nil {
		in.discard()
		return nil, fmt.Errorf("%w %s", err, strings.TrimSpace(string(in.logs.kept)))
	}
	return in, nil
}

// connect makes the descriptors in the order that the template takes them.
func (in *instance) connect() error {
	var errStdin, errControl error
	in.stdin, errStdin = in.pipe(1)
	errOutputs := errors.Join(in.pipeTo(&in.logs), in.pipeTo(&in.result))
	in.control, errControl = in.socket()
	return errors.Join(errStdin, errOutputs, errControl)
}

// awaitReady reads the supervisor's first message. The kernel adds who sent it, and it carries
// a listener for each port. Those belong to the job's network namespace, so nothing else can reach them.
func (in *instance) awaitReady(ports int) error {
	_ = in.control.SetDeadline(time.Now().Add(startTimeout))
	defer in.control.SetDeadline(time.Time{}) //nolint:errcheck // it fails only once closed
	extra := make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(4*ports))
	_, length, _, _, err := in.control.ReadMsgUnix(make([]byte, 1), extra)
	if err != nil {
		return err
	}
	messages, err := unix.ParseSocketControlMessage(extra[:length])
	for _, message := range messages {
		if sender, errSender := unix.ParseUnixCredentials(&message); errSender == nil && sender.Pid > 0 {
			in.supervisor, _ = os.FindProcess(int(sender.Pid))
		}
		descriptors, _ := unix.ParseUnixRights(&message)
		for _, descriptor := range descriptors {
			err = errors.Join(err, in.listen(os.NewFile(uintptr(descriptor), "listener")))
		}
	}
	if in.supervisor == nil || len(in.listeners) != ports {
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

func ports(job sandbox.Job) []int { return slices.Sorted(maps.Keys(job.Services)) }

// serve runs the job's services until stop is called, which waits for them.
func (in *instance) serve(ctx context.Context, job sandbox.Job, clock *clock) (stop func()) {
	var services sync.WaitGroup
	// Not the job's context: a cancelled job must be stopped before it sees its services go.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	for i, port := range ports(job) {
		services.Go(func() { job.Services[port].Serve(ctx, in.listeners[i], clock.pause) })
	}
	return func() {
		cancel()
		services.Wait()
	}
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
	in.stdin.Close()
	in.reading.Wait()
}

func (in *instance) discard() {
	in.stopReading()
	in.release()
	in.group.remove()
}
