package sandbox

import (
	"context"
	"errors"
	"maps"
	"net"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

func (j Job) ports() []int { return slices.Sorted(maps.Keys(j.Services)) }

// awaitReady reads the supervisor's first message, which carries a listener for
// each port. They belong to the job's network namespace, and so nothing else can reach them.
func (p *process) awaitReady(ports int) error {
	control := make([]byte, unix.CmsgSpace(4*ports))
	_, length, _, _, err := p.control.ReadMsgUnix(make([]byte, 1), control)
	if err != nil || ports == 0 {
		return err
	}
	messages, err := unix.ParseSocketControlMessage(control[:length])
	if err != nil || len(messages) != 1 {
		return errors.New("the supervisor sent no listeners")
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	for _, descriptor := range descriptors {
		file := os.NewFile(uintptr(descriptor), "listener")
		listener, errListener := net.FileListener(file)
		if err = errors.Join(err, errListener, file.Close()); errListener == nil {
			p.listeners = append(p.listeners, listener)
		}
	}
	if err == nil && len(p.listeners) != ports {
		return errors.New("the supervisor sent too few listeners")
	}
	return err
}

// serve runs the job's services until stop is called, which waits for them.
func (p *process) serve(ctx context.Context, job Job) (stop func()) {
	var services sync.WaitGroup
	// Not the job's context: a cancelled job must be stopped before it sees its services go.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	for i, port := range job.ports() {
		services.Go(func() { job.Services[port](ctx, p.listeners[i]) })
	}
	return func() {
		cancel()
		services.Wait()
	}
}
