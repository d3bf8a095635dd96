package worker

import (
	"io/fs"

	"github.com/qilbee-tools/platform/executor/internal/cgroupfs"
)

// memory shares out what the executor has.
type memory struct{ *cgroupfs.Memory }

// readMemory reads /proc and /sys under root. If it cannot, the total is 0, which no call fits in.
func readMemory(root fs.FS) *memory { return &memory{cgroupfs.ReadMemory(root)} }

// margin is left for the executor itself, its templates, and the rest of the machine.
func (m *memory) margin() int64 { return m.Total / 8 }

// budget is the most that running calls' limits may add up to, for a call of some depth to start.
// Composites stop at half, which leaves the rest to their children.
func (m *memory) budget(depth int) int64 {
	if depth > 0 {
		return m.budget(0) / 2
	}
	return m.Total - m.margin()
}

// tenantBudget is the most of the budget that one tenant may have.
func (m *memory) tenantBudget() int64 { return m.budget(0) * 7 / 8 }

// hasFree reports whether this much is really unused now, beyond the margin.
func (m *memory) hasFree(bytes int64) bool { return bytes <= m.Free()-m.margin() }
