package cli

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestALowerBoundIsMarked(t *testing.T) {
	got := treeTotal(contracts.TreeUsage{Calls: 3, WallMS: 40, CPUMS: 25, LowerBound: true})
	if got != "in all: 3 calls, at least 40 ms, at least 25 ms of processor time" {
		t.Error(got)
	}
}
