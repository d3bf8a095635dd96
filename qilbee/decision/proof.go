package decision

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// Receipts finds a call by its ID. One that does not exist is a contracts.NotFound refusal.
type Receipts func(id string) (contracts.Receipt, error)

// Descendants finds, by their IDs, the receipts that there are of the calls below one.
func Descendants(receipt contracts.Receipt, find Receipts) (map[string]contracts.Receipt, error) {
	below := map[string]contracts.Receipt{}
	for queue := childrenOf(receipt); len(queue) > 0; queue = queue[1:] {
		if _, found := below[queue[0]]; found {
			continue
		}
		switch child, err := find(queue[0]); {
		case err == nil:
			below[queue[0]], queue = child, append(queue, childrenOf(child)...)
		case !errors.Is(err, contracts.NotFound):
			return below, err
		}
	}
	return below, nil
}

// childrenOf includes those in the signed evidence, so that no export can leave a child out.
func childrenOf(receipt contracts.Receipt) []string {
	ids := slices.Clone(receipt.Children)
	if receipt.Evidence != nil {
		ids = append(ids, receipt.Evidence.Children...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// ran reports whether a receipt says no more and no less than that its executor ran the call to its end.
func ran(r contracts.Receipt) bool {
	return (r.State == contracts.StateSucceeded || r.State == contracts.StateFailed) && r.Evidence != nil &&
		r.Reason == ""
}

// proof is what the evidence shows of a call and all the calls below it.
type proof struct {
	usage   contracts.Usage
	starved bool
	// calls are all of them, from the root down.
	calls []contracts.Receipt
	// gap, unless empty, says why it shows nothing.
	gap string
}

func prove(receipt contracts.Receipt, below map[string]contracts.Receipt) proof {
	p, seen := proof{usage: noUsage()}, map[string]bool{}
	for queue := []contracts.Receipt{receipt}; len(queue) > 0; queue = queue[1:] {
		call := queue[0]
		if !ran(call) || seen[call.ID] {
			return proof{gap: "a call below it has no evidence of having run to its end"}
		}
		if call.PayloadErased {
			return proof{gap: "its result, or that of a call below it, was erased"}
		}
		for _, code := range call.Evidence.Refusals {
			// Any other is the platform's doing, and says nothing of the tool.
			if !contracts.IsAny(
				contracts.Code(code), contracts.InvalidInput, contracts.LimitExceeded, contracts.NotFound,
			) {
				return proof{gap: fmt.Sprintf("a child was refused as %.64s; see qilbee status %s", code, call.ID)}
			}
		}
		seen[call.ID], p.starved, p.usage = true, p.starved || starved(call), plus(p.usage, call.Evidence.Usage)
		p.calls = append(p.calls, call)
		for _, id := range childrenOf(call) {
			child := below[id]
			child.ID = id
			queue = append(queue, child)
		}
	}
	return p
}

// plus adds up times, and takes the larger memory. A figure that either lacks is unknown (I8).
func plus(a, b contracts.Usage) contracts.Usage {
	both := func(x, y *int64, combine func(x, y int64) int64) *int64 {
		if x == nil || y == nil {
			return nil
		}
		return new(combine(*x, *y))
	}
	sum := func(x, y int64) int64 { return x + y }
	return contracts.Usage{
		WallMS: both(a.WallMS, b.WallMS, sum), CPUMS: both(a.CPUMS, b.CPUMS, sum),
		MaxRSSBytes: both(a.MaxRSSBytes, b.MaxRSSBytes, func(x, y int64) int64 { return max(x, y) }),
	}
}
