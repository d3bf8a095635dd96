package bwrap

import (
	"embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/executor/sandbox"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/cgroup"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/layout"
	"github.com/qilbee-tools/platform/executor/sandbox/internal/streams"
)

//go:embed *.py
var ownModules embed.FS

// template is one bubblewrap, whose process 1 forks an instance for each job.
type template struct {
	streams.Streams
	cmd      *exec.Cmd
	requests *net.UnixConn
	folder   layout.HostFolder
	ended    chan struct{}
	// Its memory is the files that were copied in, and what its process has, as its instances report.
	fileBytes int64
	heapBytes atomic.Int64
	// commandBytes is what each of its spare instances holds for a command that was started ahead.
	commandBytes atomic.Int64
	// groups are cgroups that its jobs have left fit for another.
	groups chan *cgroup.Group
}

func (b *Isolation) startTemplate(job sandbox.Job) (_ *template, err error) {
	mounts, err := b.hostMounts(job.Visible)
	if err != nil {
		return nil, err
	}
	t := &template{ended: make(chan struct{})}
	t.groups = make(chan *cgroup.Group, maxSpares)
	defer t.CloseFar()
	if t.requests, err = t.Socket(); err != nil {
		return nil, err
	}
	files, errFiles := b.copyFiles(t, job)
	var errFolder error
	if job.Host.Any() {
		t.folder, errFolder = layout.HostFolder(job.Host.LinkDir).NewChild()
		mounts = append(mounts, "--ro-bind", string(t.folder), sharedDir, "--dir", sandbox.InputDir)
	}
	argv, errArguments := arguments(job, append(mounts, files...))
	extra := t.Far
	if err = errors.Join(errFiles, errFolder, errArguments, t.LogPipe()); err == nil {
		logs := t.Far[len(extra)]
		t.cmd = exec.Command(b.program, argv...) //nolint:noctx // it ends when its socket is closed
		t.cmd.Env, t.cmd.Dir, t.cmd.WaitDelay = []string{}, "/", time.Second
		t.cmd.Stdin, t.cmd.Stdout, t.cmd.Stderr, t.cmd.ExtraFiles = strings.NewReader(""), logs, logs, extra
		// Its own group keeps a terminal's Ctrl-C from reaching it.
		t.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if os.Geteuid() == 0 {
			t.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: layout.Nobody, Gid: layout.Nobody}
		}
		started := make(chan error)
		go t.run(started)
		err = <-started
	}
	if err != nil {
		t.requests.Close()
		t.Finish()
		t.folder.Remove()
		return nil, fmt.Errorf("start bubblewrap: %w", err)
	}
	t.KeepLogs()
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

func (b *Isolation) copyFiles(t *template, job sandbox.Job) (arguments []string, err error) {
	files := layout.Files(job)
	files["/qilbee/filter"], files["/qilbee/reporting-filter"] = b.filters.job, b.filters.reporting
	modules, _ := ownModules.ReadDir(".") // embedded files can always be read
	for _, module := range modules {
		files[sandbox.ModulesDir+"/"+module.Name()], _ = ownModules.ReadFile(module.Name())
	}
	for path, content := range files {
		arguments = append(arguments, "--file", strconv.Itoa(3+len(t.Far)), path)
		err = errors.Join(err, t.Content(content))
		t.fileBytes += int64(len(content))
	}
	arguments = append(arguments, "--seccomp", strconv.Itoa(3+len(t.Far)))
	return arguments, errors.Join(err, t.Content(b.filters.template))
}

// fork asks for an instance, on its standard input, logs, result and control socket.
func (t *template) fork(files []*os.File, group *cgroup.Group, folder layout.HostFolder) error {
	joinFiles, err := group.JoinFiles()
	if err != nil {
		return err
	}
	var descriptors []int
	for _, file := range slices.Concat(files, joinFiles) {
		descriptors = append(descriptors, int(file.Fd()))
	}
	request := "join"
	if group.NeedsMove() {
		request = "wait"
	}
	if folder != "" {
		request += filepath.Base(string(folder))
	}
	_, _, err = t.requests.WriteMsgUnix([]byte(request), unix.UnixRights(descriptors...), nil)
	return err
}

// takeGroup returns a cgroup for one of its jobs.
func (t *template) takeGroup(from *cgroup.Tree, job sandbox.Job) (*cgroup.Group, error) {
	select {
	case group := <-t.groups:
		return group, nil
	default:
		return from.Create(job.Tenant, job.Profile.Limits.MemoryBytes)
	}
}

// keepGroup reports whether it had room for a cgroup.
func (t *template) keepGroup(group *cgroup.Group) bool {
	select {
	case t.groups <- group:
		return true
	default:
		return false
	}
}

// removeGroups removes those that it has kept. Nothing may be making an instance.
func (t *template) removeGroups() {
	for len(t.groups) > 0 {
		(<-t.groups).Remove()
	}
}

// stop ends the template and every instance of it, and returns what it had to say.
func (t *template) stop() string {
	t.requests.Close()
	defer time.AfterFunc(stopTimeout, func() { _ = t.cmd.Process.Kill() }).Stop()
	<-t.ended
	t.StopReading()
	t.Finish()
	return t.Said
}
