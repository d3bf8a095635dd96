package python

import (
	"maps"
	"strconv"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/rootfs"
)

// environment returns the variables that every tool has under a profile, with more of them laid over those.
func environment(profile contracts.ProfileSpec, more map[string]string) map[string]string {
	variables := rootfs.Environment(profile.Locale)
	variables["PATH"] = venvDir + "/bin:" + variables["PATH"]
	variables["PYTHONHASHSEED"] = strconv.FormatUint(uint64(profile.HashSeed), 10)
	// These would count the processors on which the kernel lets the job run.
	for _, name := range []string{"PYTHON_CPU_COUNT", "LOKY_MAX_CPU_COUNT", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"} {
		variables[name] = strconv.Itoa(rootfs.Processors)
	}
	maps.Copy(variables, more)
	return variables
}
