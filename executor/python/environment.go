package python

import (
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/rootfs"
)

// environment returns the variables with which the harness starts. It passes them on to the tool.
func environment(profile contracts.ProfileSpec) map[string]string {
	variables := rootfs.Environment(profile.Locale)
	variables["PATH"] = venvDir + "/bin:" + variables["PATH"]
	variables["PYTHONHASHSEED"] = strconv.FormatUint(uint64(profile.HashSeed), 10)
	// These would count the processors on which the kernel lets the job run.
	for _, name := range []string{"PYTHON_CPU_COUNT", "LOKY_MAX_CPU_COUNT", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"} {
		variables[name] = strconv.Itoa(rootfs.Processors)
	}
	// But for this one, which tells its interpreter from those that the tool starts.
	variables["QILBEE_HARNESS"] = "1"
	return variables
}
