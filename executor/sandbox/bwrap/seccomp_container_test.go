package bwrap

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const containerProfilePath = "../../../refserver/deploy/helm/qilbee/files/executor-seccomp.json"

// executorCalls are all that the container may allow beyond the template's filter.
// The executor hands bubblewrap its files in memory, and bubblewrap changes its root.
var executorCalls = []string{"memfd_create", "pivot_root", "umount2"}

// failingCalls pass the sandbox's filter, and then the kernel fails them. The container gives the same error itself.
var failingCalls = map[unix.Errno][]string{
	// They need a capability.
	unix.EPERM: {
		"acct", "clock_settime", "ioperm", "iopl", "kexec_file_load", "setdomainname", "settimeofday", "swapoff",
		"swapon", "vhangup",
	},
	// They need a handle that a tool cannot make.
	unix.EINVAL:     {"fanotify_mark", "io_cancel", "io_destroy", "io_getevents", "io_pgetevents", "io_submit"},
	unix.EOPNOTSUPP: {"io_uring_enter", "io_uring_register"},
	// Linux has dropped them, or never had them for 64-bit programs.
	unix.ENOSYS: {
		"_sysctl", "afs_syscall", "create_module", "epoll_ctl_old", "epoll_wait_old", "get_kernel_syms",
		"get_thread_area", "getpmsg", "lookup_dcookie", "nfsservctl", "putpmsg", "query_module", "security",
		"set_thread_area", "tuxcall", "uselib", "vserver",
	},
}

// The kernel reports the error of the filter that was loaded last, so a call that the sandbox refuses fails
// alike with any profile. Only the calls that it allows can differ.
func TestAToolsSystemCallsEndAlikeInAContainer(t *testing.T) {
	profile, sandboxAllows := readContainerProfile(t), templateVerdicts(t)
	for name, number := range systemCalls(t) {
		var want unix.Errno
		for errno, names := range failingCalls {
			if slices.Contains(names, name) {
				want = errno
			}
		}
		everAllowed := false
		for first := range uint32(unix.AF_MAX) {
			if arguments := [6]uint32{first, 1, 6}; sandboxAllows(number, arguments) {
				everAllowed = true
				if got := profile.errno(name, arguments); got != want {
					t.Errorf("%s%v gets errno %d in the container, and %d outside", name, arguments, got, want)
					break
				}
			}
		}
		if !everAllowed && profile.mayAllow(name) != slices.Contains(executorCalls, name) {
			t.Errorf("the sandbox refuses %s, so the container should allow it only if the executor needs it", name)
		}
	}
}

func TestTheContainerRefusesDangerousCalls(t *testing.T) {
	profile := readContainerProfile(t)
	for name := range strings.FieldsSeq(`
		acct add_key bpf chroot clock_settime clone3 delete_module fanotify_init finit_module fsconfig fsmount fsopen
		fspick init_module io_setup io_uring_enter io_uring_register io_uring_setup ioperm iopl kcmp kexec_file_load
		kexec_load keyctl mount_setattr move_mount move_pages open_by_handle_at open_tree perf_event_open personality
		pidfd_getfd process_vm_readv process_vm_writev ptrace quotactl reboot request_key setns settimeofday swapoff
		swapon syslog unshare userfaultfd vmsplice`) {
		if profile.mayAllow(name) {
			t.Errorf("%s is allowed", name)
		}
	}
	if profile.errno("clone3", [6]uint32{}) != unix.ENOSYS {
		t.Error("the C library starts no thread unless clone3 fails with ENOSYS")
	}
	for family := range uint32(unix.AF_MAX) {
		for protocol := range uint32(32) {
			// Bubblewrap brings the loopback up through netlink.
			want := family == unix.AF_UNIX || family == unix.AF_INET || family == unix.AF_INET6 ||
				family == unix.AF_NETLINK && protocol == unix.NETLINK_ROUTE
			if got := profile.errno("socket", [6]uint32{family, unix.SOCK_RAW, protocol}) == 0; got != want {
				t.Errorf("a socket of family %d and protocol %d: allowed is %t", family, protocol, got)
			}
		}
	}
}

// containerProfile has only fields of the OCI specification, since Kubernetes' runtimes lack Docker's additions.
// With no architectures, a profile is for the machine's own.
type containerProfile struct {
	DefaultAction   string
	DefaultErrnoRet unix.Errno
	Syscalls        []containerRule
}

type containerRule struct {
	Names    []string
	Action   string
	ErrnoRet unix.Errno
	Args     []containerCondition
}

type containerCondition struct {
	Index, Value uint32
	Op           string
}

func readContainerProfile(t *testing.T) (profile containerProfile) {
	content, err := os.ReadFile(containerProfilePath)
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&profile); err != nil {
		t.Fatal(err)
	}
	// On ENOSYS, libraries fall back to an older call.
	if profile.DefaultAction != "SCMP_ACT_ERRNO" || profile.DefaultErrnoRet != unix.ENOSYS {
		t.Fatal("a call that the profile does not list should fail with ENOSYS")
	}
	for _, rule := range profile.Syscalls {
		action := "SCMP_ACT_ALLOW"
		if rule.ErrnoRet != 0 {
			action = "SCMP_ACT_ERRNO"
		}
		unknown := func(c containerCondition) bool { return c.Op != "SCMP_CMP_EQ" }
		if rule.Action != action || slices.ContainsFunc(rule.Args, unknown) {
			t.Fatalf("these tests cannot evaluate the rule %+v", rule)
		}
	}
	return profile
}

// errno is 0 for a call that is allowed. Docker 20.10 ignores defaultErrnoRet, so an error that matters needs a rule.
func (p containerProfile) errno(name string, arguments [6]uint32) unix.Errno {
	differs := func(c containerCondition) bool { return arguments[c.Index] != c.Value }
	for _, rule := range p.Syscalls {
		if slices.Contains(rule.Names, name) && !slices.ContainsFunc(rule.Args, differs) {
			return rule.ErrnoRet
		}
	}
	return unix.EPERM
}

// mayAllow reports whether a call is allowed with any arguments.
func (p containerProfile) mayAllow(name string) bool {
	return slices.ContainsFunc(p.Syscalls, func(rule containerRule) bool {
		return rule.ErrnoRet == 0 && slices.Contains(rule.Names, name)
	})
}

// templateVerdicts returns a function that runs the template's filter, and reports whether it allows a call.
func templateVerdicts(t *testing.T) func(number uint32, arguments [6]uint32) bool {
	filter, err := templateFilter()
	if err != nil {
		t.Fatal(err)
	}
	raw := make([]bpf.RawInstruction, len(filter)/unix.SizeofSockFilter)
	if _, err := binary.Decode(filter, binary.NativeEndian, raw); err != nil {
		t.Fatal(err)
	}
	instructions, _ := bpf.Disassemble(raw)
	machine, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	return func(number uint32, arguments [6]uint32) bool {
		// This machine is for packets, so it loads words in network order.
		data := make([]byte, offsetArguments+8*len(arguments))
		binary.BigEndian.PutUint32(data[offsetCall:], number)
		binary.BigEndian.PutUint32(data[offsetArchitecture:], architectures[runtime.GOARCH])
		for i, value := range arguments {
			binary.BigEndian.PutUint32(data[offsetArguments+8*i:], value)
		}
		action, err := machine.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return action == unix.SECCOMP_RET_ALLOW
	}
}

// systemCalls returns this architecture's numbers by name. Package unix has them only as constants.
func systemCalls(t *testing.T) map[string]uint32 {
	dir, err := exec.Command("go", "list", "-find", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "zsysnum_linux_"+runtime.GOARCH+".go"))
	if err != nil {
		t.Fatal(err)
	}
	numbers := map[string]uint32{}
	for _, match := range regexp.MustCompile(`SYS_(\w+) += (\d+)`).FindAllStringSubmatch(string(source), -1) {
		number, _ := strconv.Atoi(match[2])
		numbers[strings.ToLower(match[1])] = uint32(number)
	}
	if numbers["fchmodat2"] != unix.SYS_FCHMODAT2 {
		t.Fatalf("package unix lists its system calls in another way: found %v", numbers)
	}
	delete(numbers, "arch_specific_syscall") // the start of a range, and no call
	return numbers
}
