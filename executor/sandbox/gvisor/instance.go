package gvisor

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/cgroup"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/streams"
)

const (
	// startTimeout is how long a sandbox, and a program that waits, may take to start. It is not the job's time.
	startTimeout = 2 * time.Minute
	// overheadBytes is what a sandbox may take beyond its job's limit: runsc, the launcher and the supervisor.
	overheadBytes = 192 << 20
)

// instance is a sandbox for one job, made ahead of it.
type instance struct {
	*launcher
	pipes     streams.Streams
	listeners []net.Listener
	group     *cgroup.Group
	folder    layout.HostFolder
	gauge     *gauge
}

// start returns an instance whose job's process is waiting for its input.
func (g *Isolation) start(ctx context.Context, s shape) (*instance, error) {
	l, err := launch(g.program)
	if err != nil {
		return nil, fmt.Errorf("start the launcher: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	in, keep := &instance{launcher: l}, context.AfterFunc(ctx, l.kill)
	err = g.setUp(in, s)
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%w %s", err, in.discard())
	}
	return in, nil
}

func (g *Isolation) setUp(in *instance, s shape) (err error) {
	if in.group, err = g.cgroups.Create(s.Tenant, s.Profile.Limits.MemoryBytes+overheadBytes); err != nil {
		return err
	}
	if err := in.group.Move(in.cmd.Process.Pid); err != nil {
		return err
	}
	if in.folder, err = layout.HostFolder(s.linkDir).NewChild(layout.InputsPart, layout.SourcesPart); err != nil {
		return err
	}
	bundle, err := g.bundle(s, in.folder)
	if err != nil {
		return err
	}
	if err := in.deliver(bundle); err != nil {
		return err
	}
	if _, err := in.receive(); err != nil {
		return err
	}
	if in.gauge, err = newGauge(in.cmd.Process.Pid); err != nil {
		return err
	}
	return in.connect(s.addresses)
}

// connect gives the supervisor the job's pipes and its services' channels, and waits until it is ready.
func (in *instance) connect(addresses []netip.AddrPort) error {
	err := in.pipes.JobPipes()
	if err == nil {
		err = sendFiles(in.control, in.pipes.Far)
	}
	in.pipes.CloseFar()
	if err != nil {
		return err
	}
	for _, address := range addresses {
		l, err := newListener(in.control, address)
		if err != nil {
			return err
		}
		in.listeners = append(in.listeners, l)
	}
	_, err = in.receive()
	return err
}

// receive returns the supervisor's next message. It has three: that it has started, that it is ready, and a status.
func (in *instance) receive() (string, error) {
	message := make([]byte, 16)
	length, err := in.control.Read(message)
	return string(message[:length]), err
}

// fill gives the sandbox its job's files. It fails if the sandbox was killed while it waited.
func (in *instance) fill(ctx context.Context, job sandbox.Job) error {
	defer context.AfterFunc(ctx, in.kill)()
	var sources delivery
	if job.Host.Any() {
		if err := in.folder.Fill(job); err != nil {
			return err
		}
	} else {
		for path, text := range job.Sources {
			sources.add(sourcesPart+"/"+path, []byte(text))
		}
	}
	return in.deliver(sources)
}

// release kills the sandbox, waits for all of its job's output, and removes the job's host files.
func (in *instance) release() {
	in.kill()
	for _, l := range in.listeners {
		l.Close()
	}
	in.pipes.Finish()
	in.folder.Remove()
}

// remove frees the rest of a sandbox that has been released, and returns what it had to say.
func (in *instance) remove() string {
	said := in.wait()
	in.gauge.close()
	in.group.Remove()
	return said
}

func (in *instance) discard() string {
	in.release()
	return in.remove()
}
