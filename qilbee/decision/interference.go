package decision

import "github.com/qilbee-tools/platform/contracts"

const (
	noteStarved = "its executor was too busy, or was paused, to give it its time; evaluate it again"
	noteKilled  = "one of its processes was killed from outside its sandbox; evaluate it again"
	noteStorage = "its executor had no room for the files that it made; evaluate it again"
)

// interference is what executors signed of their machines' effect on a call and the calls below it.
type interference struct {
	// failure, unless empty, says why one of them failed through no fault of its tool.
	failure       string
	processKilled bool
	delayMS       int64
}

// interferenceIn needs prove to have found no gap, so that the calls are a tree and all have evidence.
func interferenceIn(receipt contracts.Receipt, below map[string]contracts.Receipt) (found interference) {
	for queue := []contracts.Receipt{receipt}; len(queue) > 0; queue = queue[1:] {
		call := queue[0]
		switch {
		case call.Error == nil:
		case call.Error.Code == contracts.FailStarved:
			found.failure = noteStarved
		case call.Error.Code == contracts.FailKilled:
			found.failure = noteKilled
		case call.Error.Code == contracts.FailStorage:
			found.failure = noteStorage
		}
		found.processKilled = found.processKilled || call.ProcessKilled
		found.delayMS += call.Evidence.Usage.DelayMS
		for _, id := range childrenOf(call) {
			queue = append(queue, below[id])
		}
	}
	return found
}
