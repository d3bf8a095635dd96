package python_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/executor/worker"
)

// TestConfinement checks E1 to E3 through Python, which chooses what a job can see and can make raw
// system calls. It runs each check with cgroups, where the machine has them, and without.
func TestConfinement(t *testing.T) {
	for mode, open := range map[string]func() (*worker.Sandboxed, error){"best": bestAvailable, "fallback": withoutCgroups} {
		for name, check := range map[string]func(*rig){
			"Privileges": privileges, "Loopback": loopback, "OtherCalls": otherCalls,
			"Supervisor": supervisor, "Time": timeLimit, "Memory": memoryLimit,
			"UncountedMemory": uncountedMemory, "HostFiles": hostFiles, "DetachedChild": detachedChild,
			"Processes": processLimit, "Usage": usage,
		} {
			t.Run(mode+"/"+name, func(t *testing.T) {
				t.Parallel()
				check(newRig(t, open))
			})
		}
	}
}

func TestOrdinaryUser(t *testing.T) { sandboxtest.RepeatWithoutRoot(t, "TestConfinement") }

// errors runs Python statements, and gives the name of the error that each raises, or "ok".
func (r *rig) errors(statements ...string) executor.Execution {
	r.Helper()
	return r.run(fmt.Sprintf(`
import ctypes, errno, mmap, resource, socket
def libc(name, *args):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*args) < 0: raise OSError(ctypes.get_errno(), name)
def attempt(statement, names):
    try: exec(statement, names)
    except OSError as e: return errno.errorcode[e.errno]
    return "ok"
names = globals() | locals()
return " ".join(attempt(s, names) for s in %q.split("\n"))`, strings.Join(statements, "\n")))
}

// hold starts a call that runs body and then waits. It returns once the call is there.
func (r *rig) hold(body string) (marker sandboxtest.Marker, stop func() executor.Execution) {
	marker = sandboxtest.NewMarker()
	ctx, cancel := context.WithCancel(r.Context())
	ended := make(chan executor.Execution, 1)
	go func() { ended <- r.start(ctx, function(body+"\n"+marker.Raise()+".wait()"), `{}`) }()
	stop = sync.OnceValue(func() executor.Execution { cancel(); return <-ended })
	r.Cleanup(func() { stop() })
	sandboxtest.Eventually(r, "the tool is running", marker.Raised)
	return marker, stop
}

func privileges(r *rig) {
	stray, err := unix.FcntlInt(2, unix.F_DUPFD, 200) // not closed on exec
	if err != nil {
		r.Fatal(err)
	}
	defer unix.Close(stray)
	r.expectOutput(
		r.run(`
status = dict(line.split(":\t", 1) for line in open("/proc/self/status").read().splitlines() if ":\t" in line)
return [int(status["CapEff"], 16), int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"], " ".join(sorted(os.environ)), sorted(os.listdir("/proc/self/fd"))]`),
		`[0,0,"1","2","HOME LANG LOKY_MAX_CPU_COUNT MKL_NUM_THREADS NUMBA_NUM_THREADS OMP_NUM_THREADS OPENBLAS_NUM_THREADS PATH `+
			`POLARS_MAX_THREADS PYTHONHASHSEED PYTHON_CPU_COUNT RAYON_NUM_THREADS TOKIO_WORKER_THREADS USER",["0","1","2","3","4","60"]]`,
	) // 4 is the listing's own, and 60 the logs' pipe again
	r.expectOutput(r.errors(
		`open("/x", "w")`, `open("/dev/x", "w")`, `open("/usr/lib/x", "w")`, `open("/qilbee/x", "w")`,
		`open("/tool/x", "w")`, `open("/tool/tool.py", "w")`, `open("/proc/self/comm", "w")`,
		`libc("unshare", 0x10000000)`, `socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)`, `open("/tmp/x", "w")`,
		`open("/dev/shm/x", "w")`, `os.posix_fallocate(os.open("/tmp/big", os.O_CREAT | os.O_WRONLY), 0, 1 << 28)`,
	), `"EROFS EROFS EROFS EROFS EROFS EROFS EROFS EPERM EPERM ok ok ENOSPC"`)

	marker, _ := r.hold("")
	info, err := os.Stat(fmt.Sprint("/proc/", marker.Processes()[0]))
	if err != nil || info.Sys().(*syscall.Stat_t).Uid == 0 {
		r.Errorf("the tool runs as the host's root (%v)", err)
	}
}

func loopback(r *rig) {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		r.Fatal(err)
	}
	defer tcp.Close()
	name := string(sandboxtest.NewMarker())
	abstract, err := net.Listen("unix", "@"+name)
	if err != nil {
		r.Fatal(err)
	}
	defer abstract.Close()
	r.expectOutput(r.errors(
		fmt.Sprintf(`socket.socket().connect(("127.0.0.1", %d))`, tcp.Addr().(*net.TCPAddr).Port),
		fmt.Sprintf(`socket.socket(socket.AF_UNIX).connect("\0%s")`, name),
	), `"ECONNREFUSED ECONNREFUSED"`)
	r.expectOutput(
		r.run(
			`return [line.split(":")[0].strip() for line in open("/proc/net/dev") if ":" in line and "lo:" in line] + open("/proc/net/route").readlines()[1:]`,
		),
		`["lo"]`,
	)
}

func otherCalls(r *rig) {
	_, stop := r.hold(`
import socket
open("/tmp/mine", "w"); open("/dev/shm/mine", "w")
server = socket.socket(socket.AF_UNIX); server.bind("\0mine"); server.listen()`)
	look := func() {
		r.expectOutput(
			r.run(
				`return os.listdir("/tmp") + os.listdir("/dev/shm") + sorted(p for p in os.listdir("/proc") if p.isdigit())`,
			),
			`["1","2"]`,
		)
		r.expectOutput(r.errors(`socket.socket(socket.AF_UNIX).connect("\0mine")`), `"ECONNREFUSED"`)
	}
	look()
	if e := stop(); !e.Stopped || !e.Usage.Known() {
		r.Errorf("the stopped call gave %+v", e)
	}
	look()
}

func supervisor(r *rig) {
	e := r.errors(
		`for s in (2, 9, 15, 19): os.kill(1, s)`,
		`libc("ptrace", 16, 1, 0, 0)`, `open("/proc/1/mem", "r+b")`, `open("/proc/1/fd/4", "wb")`,
		`resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0))`, `os.setpriority(os.PRIO_PROCESS, 1, 19)`,
	)
	r.expectOutput(e, `"ok EPERM EROFS ENXIO EPERM EPERM"`)
	if !e.Usage.Known() {
		r.Errorf("the supervisor did not report: %+v", e.Usage)
	}
}

func timeLimit(r *rig) {
	r.profile.Limits.WallMS = 300
	for _, body := range []string{`while True: pass`, `time.sleep(600)`, `while True: print("x" * 999)`, `os.kill(os.getpid(), 19)`} {
		e := r.run(body)
		r.expectFailure(e, contracts.FailTimeout, "time limit of 300ms")
		if !e.Usage.Known() || *e.Usage.WallMS < 300 {
			r.Errorf("%s: the usage is %+v", body, e.Usage)
		}
	}
}

func memoryLimit(r *rig) {
	r.profile.Limits.MemoryBytes = 96 << 20
	for _, body := range []string{
		`return len(b"x" * (1 << 33))`,
		`return len(b"x" * (120 << 20))`,
		"a = []\nwhile True: a.append(b'x' * 9999)",
		// No one process, file or folder is over the limit.
		"os.fork(); os.fork()\nheld = b'x' * (40 << 20)\ntime.sleep(600)",
		"for d in ('/tmp', '/dev/shm'): os.posix_fallocate(os.open(d + '/f', os.O_CREAT | os.O_WRONLY), 0, 60 << 20)\ntime.sleep(600)",
	} {
		r.expectFailure(r.run(body), contracts.FailMemoryLimit, "")
	}
	// Pages that forks share count once.
	r.expectOutput(r.run(`
held = b"x" * (40 << 20)
for _ in range(4):
    if os.fork() == 0: time.sleep(0.2); os._exit(0)
return [os.wait()[1] for _ in range(4)]`), `[0,0,0,0]`)
}

func uncountedMemory(r *rig) {
	r.expectOutput(r.errors(
		`libc("memfd_create", b"x", 0)`, `libc("shmget", 0, 4096, 0o1600)`, `mmap.mmap(-1, 4096)`,
		`mmap.mmap(os.open("/dev/zero", os.O_RDWR), 4096)`, `assert open("/dev/zero", "rb").read(2) == bytes(2)`,
	), `"EPERM EPERM EPERM ENODEV ok"`)
}

func hostFiles(r *rig) {
	dir := r.TempDir()
	if err := errors.Join(os.Chmod(dir, 0o755), os.Chmod(filepath.Dir(dir), 0o755)); err != nil {
		r.Fatal(err)
	}
	secret := filepath.Join(dir, "secret")
	if err := os.WriteFile(secret, []byte("x"), 0o644); err != nil {
		r.Fatal(err)
	}
	r.expectOutput(r.errors(
		fmt.Sprintf(`open(%q)`, secret), fmt.Sprintf(`open("/proc/1/root" + %q)`, secret), `open("/etc/shadow")`,
		`os.listdir("/home")`, `os.listdir("/var/lib")`, `os.listdir("/sys/fs")`, `os.listdir("/usr/src")`,
	), `"ENOENT ENOENT ENOENT ENOENT ENOENT ENOENT ENOENT"`)
}

func detachedChild(r *rig) {
	marker := sandboxtest.NewMarker()
	r.expectOutput(r.run("return "+marker.Raise()+".poll()"), `null`)
	if marker.Raised() {
		r.Error("the child outlived the call")
	}
}

func processLimit(r *rig) {
	r.profile.Limits.Processes = 8
	r.expectOutput(r.run(`
for processes in range(1, 100):
    try:
        if os.fork() == 0: time.sleep(600)
    except BlockingIOError:
        return processes`), `8`)
}

func usage(r *rig) {
	e := r.run(`
done, tell = os.pipe()
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        held = b"x" * (100 << 20)
        while time.process_time() < 0.3: pass
        os.write(tell, b"1")
        time.sleep(600)
    os._exit(0)
os.read(done, 1)`)
	if !e.Usage.Known() || *e.Usage.CPUMS < 290 || *e.Usage.MaxRSSBytes < 100<<20 {
		r.Errorf("a detached grandchild's 300 ms and 100 MiB gave %+v", e)
	}
}
