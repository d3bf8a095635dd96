// Package rootfs has what programs expect of an ordinary Linux machine, for a language to add to its sandbox.Program.
// None of it comes from the executor's machine, so it is the same everywhere. To change it is to change the
// harness of each language that uses it.
package rootfs

import (
	_ "embed"
	"fmt"
	"strconv"

	"codeberg.org/go-fonts/dejavu/dejavusans"
	"codeberg.org/go-fonts/dejavu/dejavusansbold"
	"codeberg.org/go-fonts/dejavu/dejavusansmono"
	"codeberg.org/go-fonts/dejavu/dejavuserif"

	"github.com/qilbee-tools/platform/internal/mediatype"
)

// Processors is how many a job is told that it has. Libraries size their pools by
// that, and a large machine's count would pass a profile's limits of threads and memory.
const Processors = 2

const fontsDir = "/usr/share/fonts/truetype/dejavu/"

var mimeTypes = []byte(mediatype.Table)

//go:embed fonts.conf
var fontsConfig []byte

// Files returns contents by path. The contents must not be changed.
func Files() map[string][]byte {
	return map[string][]byte{
		"/etc/hosts":      []byte("127.0.0.1 localhost sandbox\n"),
		"/etc/mime.types": mimeTypes,
		// The C library counts processors here.
		"/sys/devices/system/cpu/online": fmt.Appendf(nil, "0-%d\n", Processors-1),

		"/etc/fonts/fonts.conf":          fontsConfig,
		fontsDir + "DejaVuSans.ttf":      dejavusans.TTF,
		fontsDir + "DejaVuSans-Bold.ttf": dejavusansbold.TTF,
		fontsDir + "DejaVuSansMono.ttf":  dejavusansmono.TTF,
		fontsDir + "DejaVuSerif.ttf":     dejavuserif.TTF,
	}
}

// Environment returns the variables of a job in a locale.
func Environment(locale string) map[string]string {
	processors := strconv.Itoa(Processors)
	return map[string]string{
		"HOME": "/tmp", "USER": "tool", "PATH": "/usr/bin:/bin", "LANG": locale,
		// These start their threads as they load, in each worker of a pool, and cannot then be forked safely.
		"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1",
		// Rust asks the kernel, and not the C library.
		"RAYON_NUM_THREADS": processors, "TOKIO_WORKER_THREADS": processors,
	}
}
