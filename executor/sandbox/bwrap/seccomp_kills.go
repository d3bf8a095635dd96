package bwrap

import (
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"
)

// callsWithPID are the system calls that signal the process which their first argument names.
var callsWithPID = []int{
	unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO,
}

// reportingFilter tells the supervisor of each system call by which a job can bring about a SIGKILL.
func reportingFilter() ([]byte, error) {
	const sigkill = uint32(unix.SIGKILL)
	onKill := verdict(unix.SECCOMP_RET_USER_NOTIF)
	ifArgument := func(index, value uint32, then program) program {
		return slices.Concat(argument(index), when(unix.BPF_JEQ, value, then), allow)
	}
	signalIn := func(index uint32) program { return ifArgument(index, sigkill, onKill) }
	exitSignal := slices.Concat(argument(0), mask(0xff), when(unix.BPF_JEQ, sigkill, onKill), allow)
	// With a null pointer, in both halves of its third argument, prlimit only reads.
	setsLimit := slices.Concat(argument(2),
		when(unix.BPF_JEQ, 0, slices.Concat(load(offsetArguments+8*2+4), when(unix.BPF_JEQ, 0, allow))), onKill)

	return binary.Append(nil, binary.NativeEndian, slices.Concat(
		load(offsetCall),
		when(unix.BPF_JEQ, unix.SYS_KILL, signalIn(1)),
		when(unix.BPF_JEQ, unix.SYS_TKILL, signalIn(1)),
		when(unix.BPF_JEQ, unix.SYS_TGKILL, signalIn(2)),
		when(unix.BPF_JEQ, unix.SYS_RT_SIGQUEUEINFO, signalIn(1)),
		when(unix.BPF_JEQ, unix.SYS_RT_TGSIGQUEUEINFO, signalIn(2)),
		when(unix.BPF_JEQ, unix.SYS_PIDFD_SEND_SIGNAL, signalIn(1)),
		// These have the kernel send it later.
		when(unix.BPF_JEQ, unix.SYS_PRCTL, ifArgument(0, unix.PR_SET_PDEATHSIG, signalIn(1))),
		when(unix.BPF_JEQ, unix.SYS_FCNTL, ifArgument(1, unix.F_SETSIG, signalIn(2))),
		when(unix.BPF_JEQ, unix.SYS_CLONE, exitSignal),
		when(unix.BPF_JEQ, unix.SYS_SETRLIMIT, ifArgument(0, unix.RLIMIT_CPU, onKill)),
		when(unix.BPF_JEQ, unix.SYS_PRLIMIT64, ifArgument(1, unix.RLIMIT_CPU, setsLimit)),
		when(unix.BPF_JEQ, unix.SYS_TIMER_CREATE, onKill), // a filter cannot read which signal
		allow,
	))
}
