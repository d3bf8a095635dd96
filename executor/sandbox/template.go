package sandbox

import (
	"embed"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
)

//go:embed template.py preload.py confine.py supervisor.py qilbee_interference.py
var ownModules embed.FS

func modulePath(name string) string { return "/qilbee/" + name + ".py" }

func (s *Sandbox) scriptPath() string { return modulePath(s.config.Script) }

// template is one bubblewrap, whose interpreter forks a cell for each job.
type template struct {
	handover
	cmd      *exec.Cmd
	requests *net.UnixConn
	logs     capture
	ended    chan struct{}
}

func (s *Sandbox) startTemplate(job Job) (_ *template, err error) {
	t := &template{logs: capture{limit: contracts.MaxLogBytes}, ended: make(chan struct{})}
	defer t.close()
	if t.requests, err = t.socket(); err != nil {
		return nil, err
	}
	files, errFiles := s.copyFiles(t, job)
	arguments, errArguments := s.arguments(job, files)
	extra := t.files
	if err = errors.Join(errFiles, errArguments, t.pipeTo(&t.logs)); err == nil {
		logs := t.files[len(extra)]
		t.cmd = exec.Command(s.bwrap, arguments...) //nolint:noctx // it ends when its socket is closed
		t.cmd.Env, t.cmd.Dir, t.cmd.WaitDelay = []string{}, "/", time.Second
		t.cmd.Stdin, t.cmd.Stdout, t.cmd.Stderr, t.cmd.ExtraFiles = strings.NewReader(""), logs, logs, extra
		// Its own group keeps a terminal's Ctrl-C from reaching it.
		t.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if os.Geteuid() == 0 {
			t.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		}
		started := make(chan error)
		go t.run(started)
		err = <-started
	}
	if err != nil {
		t.requests.Close()
		return nil, fmt.Errorf("start bubblewrap: %w", err)
	}
	return t, nil
}

// run keeps a thread, since bubblewrap dies with the one that started it.
func (t *template) run(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(t.ended)
	started <- t.cmd.Start()
	_ = t.cmd.Wait()
}

func (s *Sandbox) copyFiles(t *template, job Job) (arguments []string, err error) {
	// With a user to look up, Path.home() and the like work.
	files := map[string][]byte{
		"/etc/passwd":    fmt.Appendf(nil, "tool:x:%d:%[1]d::/tmp:/bin/sh\n", nobody),
		"/qilbee/filter": s.filter, "/qilbee/reporting-filter": s.reportingFilter, s.scriptPath(): nil,
	}
	maps.Copy(files, job.Files)
	for name, source := range s.config.Modules {
		files[modulePath(name)] = source
	}
	for _, name := range []string{"template", "preload", "confine", "supervisor", "qilbee_interference"} {
		files[modulePath(name)], _ = ownModules.ReadFile(name + ".py") // they are embedded
	}
	for path, content := range files {
		arguments = append(arguments, "--file", strconv.Itoa(3+len(t.files)), path)
		err = errors.Join(err, t.content(content))
	}
	return arguments, err
}

// fork asks for a cell, on its standard input, logs, result, control socket and any entrances to its cgroup.
func (t *template) fork(files []*os.File) error {
	descriptors := make([]int, len(files))
	for i, file := range files {
		descriptors[i] = int(file.Fd())
	}
	_, _, err := t.requests.WriteMsgUnix([]byte{1}, unix.UnixRights(descriptors...), nil)
	return err
}

// stop ends the template and every cell of it, and returns what it had to say.
func (t *template) stop() string {
	t.requests.Close()
	defer time.AfterFunc(stopPatience, func() { _ = t.cmd.Process.Kill() }).Stop()
	<-t.ended
	t.cutOff()
	t.reading.Wait()
	return strings.TrimSpace(string(t.logs.kept))
}
