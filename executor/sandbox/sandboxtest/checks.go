package sandboxtest

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const readOnly = "Read-only file system"

func program(r *rig) {
	r.job.Stdin, r.job.Environment = [][]byte{[]byte("input\n")}, map[string]string{"GIVEN": "variable"}
	r.job.Files = map[string][]byte{"/etc/given": []byte("file\n")}
	r.job.Folders = map[string]string{"/folder": filepath.Dir(publicFile(r.T, []byte("folder\n")))}
	r.job.Links = map[string]string{"/some/link": "/etc/given"}
	r.expect(`cat - /some/link /folder/file; tr -d '\0' </proc/$$/environ; echo; try ': >/folder/x'`,
		"input", "file", "folder", "GIVEN=variable", readOnly)
	r.job.Sources = map[string]string{"a b/c/é": "source\n", "empty": ""}
	r.expect(`cat /job/empty "/job/a b/c/é"; ls -A /tmp; try ': >/job/x'; try 'chmod +w /job/empty'`,
		"source", readOnly, readOnly)
	r.job.Sources = nil
	r.expect(`ls -A /job`, "run.sh")
	if run := r.run(r.Context(), "echo log >&2; exit 7"); run.Status != 7 || run.logs != "log\n" {
		r.Errorf("a job that logs and exits gave %+v", run)
	}
}

func privileges(r *rig) {
	r.expect(`grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status | cut -f 2`,
		"0000000000000000", "0000000000000000", "1")
	r.expect(`for dir in / /dev /usr/lib; do try ": >$dir/x"; done`, readOnly, readOnly, readOnly)
	r.expect(`for dir in /tmp /dev/shm; do try ": >$dir/x"; done`, "ok", "ok")
	r.expect(`id -un; id -gn; cat /etc/passwd /etc/group | wc -l`, "tool", "tool", "2")
}

func hostFiles(r *rig) {
	secret := publicFile(r.T, []byte("x"))
	paths := []string{secret, "/proc/1/root" + secret, "/etc/shadow", "/home", "/var/lib", "/sys", "/usr/src"}
	r.expect(`for path in `+strings.Join(paths, " ")+`; do try "cat $path"; done`,
		slices.Repeat([]string{"No such file or directory"}, len(paths))...)
}

func network(r *rig) {
	outside := httptest.NewServer(nil)
	defer outside.Close()
	r.job.Services = map[netip.AddrPort]executor.Service{executor.Loopback(4000): saying("service")}
	address := strings.Replace(outside.Listener.Addr().String(), ":", "/", 1)
	r.expect(`cat </dev/tcp/127.0.0.1/4000; try ': </dev/tcp/`+address+`'`, "service", "Connection refused")
}

// saying is a service that gives each connection one line.
func saying(line string) executor.Service {
	return executor.Service{Serve: func(ctx context.Context, l net.Listener, _ executor.Pause) {
		context.AfterFunc(ctx, func() { l.Close() })
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			fmt.Fprintln(conn, line)
			conn.Close()
		}
	}}
}

func serviceAddresses(r *rig) {
	addresses := []string{"127.0.0.1:53", "127.77.0.3:443", "192.0.2.5:80", "192.0.2.5:5432", "192.0.2.6:80"}
	if _, err := os.Stat("/proc/net/if_inet6"); err == nil {
		addresses = append(addresses, "[::1]:80", "[2001:db8::5]:443", "[2001:db8::5]:80")
	}
	r.job.Services = map[netip.AddrPort]executor.Service{}
	var script strings.Builder
	for _, text := range addresses {
		address := netip.MustParseAddrPort(text)
		r.job.Services[address] = saying(text)
		fmt.Fprintf(&script, "cat </dev/tcp/%s/%d\n", address.Addr(), address.Port())
	}
	for _, r.job.Graded = range []bool{false, true} {
		r.expect(script.String(), addresses...)
	}
	r.expect(`find /proc/$$/fd -lname 'socket:*'`)
}

func callFiles(r *rig) {
	r.job.Files = map[string][]byte{"/etc/given": []byte("the program's")}
	for _, content := range []string{"first", "second"} {
		r.job.CallFiles = map[string][]byte{"/etc/given": []byte(content)}
		r.expect(`cat /etc/given`, content)
	}
}

func otherJobs(r *rig) {
	marker, ended := NewMarker(), make(chan ran, 1)
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	go func() { ended <- r.run(ctx, ": >/tmp/mine >/dev/shm/mine; "+marker.raiseInShell()+"; sleep 600") }()
	Eventually(r, "the first job is running", marker.Raised)
	info, err := os.Stat(fmt.Sprint("/proc/", marker.Processes()[0]))
	if err != nil || info.Sys().(*syscall.Stat_t).Uid == 0 { //nolint:forcetypeassert // always so on Linux
		r.Errorf("the job runs as the host's root (%v)", err)
	}
	r.expect(`find /tmp /dev/shm -mindepth 1; grep -l 'marke[r]-' /proc/[0-9]*/cmdline`)
	stop()
	if run := <-ended; run.End != sandbox.Stopped || !run.Usage.Known() || marker.Raised() {
		r.Errorf("the stopped job gave %+v, or its child outlived it", run)
	}
}

func detachedChild(r *rig) {
	marker := NewMarker()
	r.expect(marker.raiseInShell()+`; until grep -q '^marke[r]-' /proc/$!/cmdline; do :; done; echo running`, "running")
	if marker.Raised() {
		r.Error("the child outlived the job")
	}
}

func limits(r *rig) {
	run := r.run(r.Context(), "yes | head -c 1M | tee /dev/fd/2")
	if run.End != sandbox.Exited || len(run.result) != keptBytes || len(run.logs) != keptBytes {
		r.Errorf("a job that wrote more than was read gave %+v", run.Run)
	}
	r.job.Profile.Limits.MemoryBytes = 64 << 20
	if run := r.run(r.Context(), `printf -v held '%*s' 100000000 ''; sleep 600`); run.End != sandbox.OutOfMemory {
		r.Errorf("a job that passed its memory limit gave %+v", run)
	}
	r.job.Profile.Limits.WallMS = 300
	run = r.run(r.Context(), "sleep 600")
	if run.End != sandbox.TimedOut || !run.Usage.Known() || *run.Usage.WallMS < 300 {
		r.Errorf("a job that passed its time limit gave %+v", run)
	}
}

func processLimit(r *rig) {
	r.job.Profile.Limits.Processes = 8
	// sh gives up at the first fork that fails. It is the first process itself.
	r.expect(`exec sh -c 'for n in 2 3 4 5 6 7 8 9 10; do sleep 600 & printf $n; done'`, "2345678")
}

func usage(r *rig) {
	run := r.run(r.Context(), `mkfifo /tmp/done
(setsid bash -c 'printf -v held "%*s" $((100 << 20)) ""
  until read -ra stat </proc/$$/stat; ((stat[13] + stat[14] >= 30)); do :; done
  echo >/tmp/done; sleep 600' &)
read </tmp/done`)
	if !run.Usage.Known() || *run.Usage.CPUMS < 290 || *run.Usage.MaxRSSBytes < 100<<20 {
		r.Errorf("a detached grandchild's 300 ms and 100 MiB gave %+v", run)
	}
}
