package bwrap

import (
	"embed"
	"errors"
	"fmt"
	"maps"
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
)

//go:embed *.py
var ownModules embed.FS

// template is one bubblewrap, whose process 1 forks an instance for each job.
type template struct {
	handles
	cmd      *exec.Cmd
	requests *net.UnixConn
	folder   hostFolder
	ended    chan struct{}
	// Its memory is the files that were copied in, and what its process has, as its instances report.
	fileBytes int64
	heapBytes atomic.Int64
	// groups are cgroups that its jobs have left fit for another.
	groups chan *cgroup
}

func (b *Isolation) startTemplate(job sandbox.Job) (_ *template, err error) {
	mounts, err := b.hostMounts(job.Visible)
	if err != nil {
		return nil, err
	}
	t := &template{ended: make(chan struct{})}
	t.groups = make(chan *cgroup, maxSpares)
	defer t.close()
	if t.requests, err = t.socket(); err != nil {
		return nil, err
	}
	files, errFiles := b.copyFiles(t, job)
	var errFolder error
	if job.Host.Any() {
		t.folder, errFolder = hostFolder(job.Host.LinkDir).newChild()
		mounts = append(mounts, "--ro-bind", string(t.folder), sharedDir, "--dir", sandbox.InputDir)
	}
	argv, errArguments := arguments(job, append(mounts, files...))
	extra := t.files
	if err = errors.Join(errFiles, errFolder, errArguments, t.logPipe()); err == nil {
		logs := t.files[len(extra)]
		t.cmd = exec.Command(b.program, argv...) //nolint:noctx // it ends when its socket is closed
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
		t.logs.Close()
		t.folder.remove()
		return nil, fmt.Errorf("start bubblewrap: %w", err)
	}
	t.keepLogs()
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
	// With a user to look up, a job can find its name and its home.
	files := map[string][]byte{
		"/etc/passwd":    fmt.Appendf(nil, "tool:x:%d:%[1]d::/tmp:/bin/sh\n", nobody),
		"/etc/group":     fmt.Appendf(nil, "tool:x:%d:\n", nobody),
		"/qilbee/filter": b.filters.job, "/qilbee/reporting-filter": b.filters.reporting,
	}
	maps.Copy(files, job.Files)
	maps.Copy(files, job.CallFiles)
	modules, _ := ownModules.ReadDir(".") // embedded files can always be read
	for _, module := range modules {
		files[sandbox.ModulesDir+"/"+module.Name()], _ = ownModules.ReadFile(module.Name())
	}
	for path, content := range files {
		arguments = append(arguments, "--file", strconv.Itoa(3+len(t.files)), path)
		err = errors.Join(err, t.content(content))
		t.fileBytes += int64(len(content))
	}
	arguments = append(arguments, "--seccomp", strconv.Itoa(3+len(t.files)))
	return arguments, errors.Join(err, t.content(b.filters.template))
}

// fork asks for an instance, on its standard input, logs, result and control socket.
func (t *template) fork(files []*os.File, group *cgroup, folder hostFolder) error {
	joinFiles, err := group.joinFiles()
	if err != nil {
		return err
	}
	var descriptors []int
	for _, file := range slices.Concat(files, joinFiles) {
		descriptors = append(descriptors, int(file.Fd()))
	}
	request := "join"
	if group.needsMove() {
		request = "wait"
	}
	if folder != "" {
		request += filepath.Base(string(folder))
	}
	_, _, err = t.requests.WriteMsgUnix([]byte(request), unix.UnixRights(descriptors...), nil)
	return err
}

// takeGroup returns a cgroup for one of its jobs.
func (t *template) takeGroup(from *cgroups, job sandbox.Job) (*cgroup, error) {
	select {
	case group := <-t.groups:
		return group, nil
	default:
		return from.create(job.Tenant, job.Profile.Limits.MemoryBytes)
	}
}

// keepGroup reports whether it had room for a cgroup.
func (t *template) keepGroup(group *cgroup) bool {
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
		(<-t.groups).remove()
	}
}

// stop ends the template and every instance of it, and returns what it had to say.
func (t *template) stop() string {
	t.requests.Close()
	defer time.AfterFunc(stopTimeout, func() { _ = t.cmd.Process.Kill() }).Stop()
	<-t.ended
	t.stopReading()
	t.reading.Wait()
	t.logs.Close()
	return t.said
}
