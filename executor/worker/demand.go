package worker

import (
	"sync/atomic"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// demand is how much of one processor a call of an artifact needs, over its whole time limit, to end in time.
// It follows the heaviest recent call, and is 0 until one has ended.
type demand struct{ millionths atomic.Int64 }

func (w *Worker) demandOf(artifact digest.Digest) *demand {
	found, ok := w.demands.Get(artifact)
	if !ok {
		found = new(demand)
		w.demands.Put(artifact, found, 256)
	}
	return found
}

// note takes in what a call used. Of two that race one may be lost, which an estimate can bear.
func (d *demand) note(usage contracts.Usage, limits contracts.Limits) {
	if usage.CPUMS != nil {
		d.millionths.Store(max(*usage.CPUMS*1e6/limits.WallMS, d.millionths.Load()*7/8))
	}
}

// processors is 0 for a nil demand.
func (d *demand) processors() float64 {
	if d == nil {
		return 0
	}
	return float64(d.millionths.Load()) / 1e6
}
