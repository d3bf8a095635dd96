package sandboxtest

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const readOnly = "Read-only file system"

func program(r *rig) {
	r.job.Stdin, r.job.Environment = [][]byte{[]byte("input\n")}, map[string]string{"GIVEN": "variable"}
	r.job.Files = map[string][]byte{"/etc/given": []byte("file\n")}
	r.job.Folders = map[string]string{"/folder": filepath.Dir(publicFile(r.T, []byte("folder\n")))}
	r.job.Links = map[string]string{"/some/link": "/etc/given"}
	r.expect(`cat - /some/link /folder/file; echo $GIVEN; try ': >/folder/x'`,
		"input", "file", "folder", "variable", readOnly)
	r.job.Sources = map[string]string{"a b/c/é": "source\n", "empty": ""}
	r.expect(`cat /tool/empty "/tool/a b/c/é"; find /tmp -mindepth 1; try ': >/tool/x'; try 'chmod +w /tool/empty'`,
		"source", readOnly, readOnly)
	r.job.Sources = nil
	run := r.run(r.Context(), `find /tool \( ! -type d -o -empty \) -printf '%P\n'`)
	if got, want := sortedLines(run.result), slices.Sorted(maps.Keys(run.program.Sources)); !slices.Equal(got, want) {
		r.Errorf("the next job has the sources %q, want %q", got, want)
	}
	run = r.run(r.Context(), `cut -z -d = -f 1 /proc/$$/environ | tr '\0' '\n'; echo log >&2; exit 7`)
	if run.Status != 7 || run.logs != "log\n" {
		r.Errorf("a job that logs and exits gave %+v", run)
	}
	// A harness may keep some of its variables from its tool.
	for _, name := range sortedLines(run.result) {
		if _, given := run.program.Environment[name]; !given {
			r.Errorf("the job has the variable %q, which its program has not", name)
		}
	}
}

func sortedLines(text string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(text), "\n"))
}

func privileges(r *rig) {
	const none = "0000000000000000"
	r.expect(`grep -E '^Cap(Prm|Eff|Bnd)' /proc/$job/status | cut -f 2; setpriv --dump | grep no_new_privs
for dir in / /dev /usr/lib /tmp /dev/shm; do try ": >$dir/x"; done
id -un; id -gn; cat /etc/passwd /etc/group | wc -l`,
		none, none, none, "no_new_privs: 1",
		readOnly, readOnly, readOnly, "ok", "ok",
		"tool", "tool", "2")
}

func hostFiles(r *rig) {
	secret := publicFile(r.T, []byte("x"))
	paths := []string{secret, "/proc/self/root" + secret, "/etc/shadow", "/home", "/var/lib", "/usr/src"}
	if r.sharesKernel { // under another, process 1 may be another user's
		paths = append(paths, "/proc/1/root"+secret)
	}
	// /sys may be there, if it has only the program's own files.
	find := []string{`find /sys -mindepth 1 \( ! -type d -o -empty \) 2>/dev/null`}
	for path := range r.ownFiles {
		if strings.HasPrefix(path, "/sys/") {
			find = append(find, "! -path", path)
		}
	}
	r.expect(`for path in `+strings.Join(paths, " ")+`; do try "cat $path"; done; `+strings.Join(find, " "),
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
	script.WriteString("find /proc/$job/fd -lname 'socket:*' 2>&1\n") // it has no listener of theirs
	for _, text := range addresses {
		address := netip.MustParseAddrPort(text)
		r.job.Services[address] = saying(text)
		fmt.Fprintf(&script, "cat </dev/tcp/%s/%d\n", address.Addr(), address.Port())
	}
	for _, r.job.Graded = range []bool{false, true} {
		r.expect(script.String(), addresses...)
	}
}

func callFiles(r *rig) {
	r.job.Files = map[string][]byte{"/etc/given": []byte("the program's")}
	for _, content := range []string{"first", "second"} {
		r.job.CallFiles = map[string][]byte{"/etc/given": []byte(content)}
		r.expect(`cat /etc/given`, content)
	}
}

func otherJobs(r *rig) {
	marker, folder := NewMarker(), filepath.Dir(publicFile(r.T, nil))
	r.job.Folders = map[string]string{"/folder": folder}
	line, stop := r.begin(": >/tmp/mine >/dev/shm/mine; " + marker.raiseInShell() + "; echo running >&2; sleep 600")
	defer stop()
	// Those that have its mounts are the job's own processes, or those that read files for it.
	processes := append(withMount(folder), marker.Processes()...)
	if line != "running\n" || len(processes) == 0 {
		r.Fatalf("the first job logged %q, and has the processes %v", line, processes)
	}
	for _, pid := range processes {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if strings.Contains(string(status), "\nUid:\t0\t") {
			r.Errorf("the job runs as the host's root:\n%s", status)
		}
	}
	r.expect(`find /tmp /dev/shm -mindepth 1; grep -l 'marke[r]-' /proc/[0-9]*/cmdline`)
	if run := stop(); run.End != sandbox.Stopped || !run.Usage.Known() || marker.Raised() {
		r.Errorf("the stopped job gave %+v, or its child outlived it", run)
	}
}

func detachedChild(r *rig) {
	marker := NewMarker()
	r.job.ReadLogs = r.readToEnd
	r.expect(marker.raiseInShell()+`; echo running`, "running")
	if marker.Raised() {
		r.Error("the child outlived the job")
	}
}

func limits(r *rig) {
	run := r.run(r.Context(), "yes | head -c 1M | tee /dev/fd/2")
	if run.End != sandbox.Exited || len(run.result) != keptBytes || len(run.logs) != keptBytes {
		r.Errorf("a job that wrote more than was read gave %+v", run.Run)
	}
	r.job.Profile.Limits.MemoryBytes = 64<<20 + r.harness.bytes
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
	r.job.Profile.Limits.Processes = 8 + r.harness.threads
	// sh gives up at the first fork that fails. It is the first of the eight itself.
	r.expect(`exec sh -c 'for n in 2 3 4 5 6 7 8 9 10; do sleep 600 & printf $n; done'`, "2345678")
}

func usage(r *rig) {
	work, leastMS := `until read -ra stat </proc/$$/stat; ((stat[13] + stat[14] >= 30)); do :; done`, int64(290)
	if !r.sharesKernel {
		// Another kernel may count waiting for a processor as using it. No machine does this in less.
		work, leastMS = `for ((n = 0; n < 200000; n++)); do :; done`, 100
	}
	run := r.run(r.Context(), `mkfifo /tmp/done
(setsid bash -c 'printf -v held "%*s" $((100 << 20)) ""
  `+work+`
  echo >/tmp/done; sleep 600' &)
read </tmp/done`)
	if !run.Usage.Known() || *run.Usage.CPUMS < leastMS || *run.Usage.MaxRSSBytes < 100<<20 {
		r.Errorf("a detached grandchild's %d ms and 100 MiB gave %+v", leastMS, run)
	}
}
