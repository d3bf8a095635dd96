package gvisor

import (
	_ "embed"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"syscall"

	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/streams"
)

//go:embed launcher.py
var launcherSource string

// launcher is a running launcher.py, with this side's ends of its descriptors.
type launcher struct {
	// output has what the launcher, runsc and the supervisor say when they fail.
	output streams.Streams
	cmd    *exec.Cmd
	// deliveries reaches the launcher, and control the supervisor.
	deliveries, control *net.UnixConn
}

// launch starts a launcher, which waits for its bundle.
func launch(runsc string) (_ *launcher, err error) {
	l := new(launcher)
	defer l.output.CloseFar()
	var errControl, errDeliveries error
	l.control, errControl = l.output.Socket()
	errLogs := l.output.LogPipe()
	l.deliveries, errDeliveries = l.output.StreamSocket()
	if err = errors.Join(errControl, errLogs, errDeliveries); err == nil {
		arguments := append([]string{"-I", "-S", "-B", "-c", launcherSource, bundleDir, runsc}, runscArguments()...)
		l.cmd = exec.Command(systemPython, arguments...) //nolint:noctx // it ends when its socket is closed
		l.cmd.Env, l.cmd.Dir, l.cmd.SysProcAttr = []string{}, "/", newNamespaces()
		far := l.output.Far
		l.cmd.Stdin, l.cmd.Stdout, l.cmd.Stderr, l.cmd.ExtraFiles = far[0], far[1], far[1], far[2:]
		err = l.cmd.Start()
	}
	if err != nil {
		l.closeSockets()
		l.output.Finish()
		return nil, err
	}
	l.output.KeepLogs()
	return l, nil
}

// newNamespaces makes a process the root of namespaces of its own, and on this machine an ordinary user.
func newNamespaces() *syscall.SysProcAttr {
	user, group, isRoot := os.Geteuid(), os.Getegid(), os.Geteuid() == 0
	if isRoot {
		user, group = layout.Nobody, layout.Nobody
	}
	return &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET |
			syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
		UidMappings:                []syscall.SysProcIDMap{{HostID: user, Size: 1}},
		GidMappings:                []syscall.SysProcIDMap{{HostID: group, Size: 1}},
		GidMappingsEnableSetgroups: isRoot,
		Credential:                 &syscall.Credential{NoSetGroups: !isRoot},
		// Its own session keeps a terminal's Ctrl-C from reaching it.
		Setsid: true,
	}
}

// delivery is what a launcher is to make, by paths from bundleDir. It is sent as a line of JSON, and the contents.
type delivery struct {
	Folders  []string          `json:"folders,omitempty"`
	Files    []deliveredFile   `json:"files,omitempty"`
	Links    map[string]string `json:"links,omitempty"`
	contents net.Buffers
}

type deliveredFile struct {
	Path string `json:"path"`
	Size int    `json:"size"`
}

func (d *delivery) add(path string, content []byte) {
	d.Files, d.contents = append(d.Files, deliveredFile{path, len(content)}), append(d.contents, content)
}

// deliver returns once the launcher has made everything. The first delivery is the bundle, and starts runsc.
func (l *launcher) deliver(d delivery) error {
	line, err := json.Marshal(d)
	if err != nil {
		return err
	}
	message := append(net.Buffers{line, {'\n'}}, d.contents...)
	if _, err = message.WriteTo(l.deliveries); err == nil {
		_, err = l.deliveries.Read(make([]byte, 1))
	}
	return err
}

func (l *launcher) kill() { _ = l.cmd.Process.Kill() }

// awaitExit returns once no process of the sandbox is left. It may be called again.
func (l *launcher) awaitExit() { _ = l.cmd.Wait() }

// wait returns what the launcher's processes had to say, once none is left.
func (l *launcher) wait() string {
	l.awaitExit()
	l.closeSockets()
	l.output.Finish()
	return l.output.Said
}

func (l *launcher) closeSockets() {
	for _, socket := range []*net.UnixConn{l.deliveries, l.control} {
		if socket != nil {
			socket.Close()
		}
	}
}
