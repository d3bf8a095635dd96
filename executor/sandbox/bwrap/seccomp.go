package bwrap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// refusedCalls fail with EPERM.
var refusedCalls = []uint32{
	// They reach into the supervisor, or could starve it.
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PROCESS_MADVISE,
	unix.SYS_PIDFD_GETFD, unix.SYS_KCMP, unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET,
	unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR,
	unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES,
	// They hold memory that belongs to no process, which only a cgroup would
	// count. They are refused under a cgroup too, so that a tool behaves alike
	// on every executor.
	unix.SYS_MEMFD_CREATE, unix.SYS_MEMFD_SECRET, unix.SYS_SHMGET, unix.SYS_MSGGET, unix.SYS_SEMGET,
	unix.SYS_MQ_OPEN, unix.SYS_VMSPLICE,
	// They see, or leave, state that sandboxes share.
	unix.SYS_ADD_KEY, unix.SYS_KEYCTL, unix.SYS_REQUEST_KEY, unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_FANOTIFY_INIT,
	unix.SYS_SYSLOG, unix.SYS_OPEN_BY_HANDLE_AT,
	// They open parts of the kernel that a tool has no use for.
	unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT,
	unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK,
	unix.SYS_MOUNT_SETATTR, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_PERSONALITY,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_SETUP, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_REBOOT,
}

// newestCall is the last system call that the list above was checked against.
// Later ones, and the x32 numbering, look as if the kernel lacked them.
const newestCall = unix.SYS_FCHMODAT2

// Offsets in struct seccomp_data. An argument's low half comes first on both architectures.
const (
	offsetCall         = 0
	offsetArchitecture = 4
	offsetArguments    = 16
)

var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

type program = []unix.SockFilter

var (
	allow  = verdict(unix.SECCOMP_RET_ALLOW)
	refuse = verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM))
)

// filters are the seccomp programs. Each is loaded on top of those before it, whose refusals take
// precedence. Loading costs by the instruction, so all that can be is in the template's.
type filters struct{ template, job, reporting []byte }

func newFilters() (filters, error) {
	template, errTemplate := templateFilter()
	job, errJob := jobFilter()
	reporting, errReporting := reportingFilter()
	return filters{template, job, reporting}, errors.Join(errTemplate, errJob, errReporting)
}

// jobFilter refuses the two calls with which a template makes a sandbox.
func jobFilter() ([]byte, error) {
	const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	return binary.Append(nil, binary.NativeEndian, slices.Concat(
		load(offsetCall),
		when(unix.BPF_JEQ, unix.SYS_MOUNT, refuse),
		when(unix.BPF_JEQ, unix.SYS_CLONE, slices.Concat(argument(0), when(unix.BPF_JSET, namespaces, refuse))),
		allow,
	))
}

func templateFilter() ([]byte, error) {
	architecture, ok := architectures[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	const sharedAnonymous = unix.MAP_SHARED | unix.MAP_ANONYMOUS
	var (
		missing     = verdict(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))
		selfOnly    = slices.Concat(argument(0), when(unix.BPF_JEQ, 0, allow), refuse)
		noSharedMap = slices.Concat(argument(3), mask(sharedAnonymous), when(unix.BPF_JEQ, sharedAnonymous, refuse))
		// Other families, vsock among them, are not confined by a network namespace.
		localSockets = slices.Concat(argument(0), when(unix.BPF_JEQ, unix.AF_UNIX, allow),
			when(unix.BPF_JEQ, unix.AF_INET, allow), when(unix.BPF_JEQ, unix.AF_INET6, allow), refuse)
	)

	filter := slices.Concat(
		load(offsetArchitecture),
		when(unix.BPF_JEQ, architecture, program{{Code: unix.BPF_JMP | unix.BPF_JA, K: 1}}),
		verdict(unix.SECCOMP_RET_KILL_PROCESS),
		load(offsetCall),
		when(unix.BPF_JGT, newestCall, missing),
		// A filter cannot read clone3's flags. The C library falls back to clone.
		when(unix.BPF_JEQ, unix.SYS_CLONE3, missing),
		when(unix.BPF_JEQ, unix.SYS_MMAP, slices.Concat(noSharedMap, allow)),
		when(unix.BPF_JEQ, unix.SYS_PRLIMIT64, selfOnly),
		when(unix.BPF_JEQ, unix.SYS_SCHED_SETAFFINITY, selfOnly),
		when(unix.BPF_JEQ, unix.SYS_SOCKET, localSockets),
		when(unix.BPF_JEQ, unix.SYS_SOCKETPAIR, localSockets),
	)
	for _, call := range refusedCalls {
		filter = append(filter, when(unix.BPF_JEQ, call, refuse)...)
	}
	return binary.Append(nil, binary.NativeEndian, append(filter, allow...))
}

// when runs body if the loaded value passes the test, and otherwise skips it.
func when(test uint16, operand uint32, body program) program {
	return append(program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: operand, Jf: uint8(len(body))}}, body...)
}

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func argument(index uint32) program { return load(offsetArguments + 8*index) }

func mask(bits uint32) program {
	return program{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: bits}}
}

func verdict(action uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }
