package cli

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestALowerBoundIsMarked(t *testing.T) {
	got := treeTotal(contracts.TreeUsage{Calls: 3, WallMS: 40, CPUMS: 25, LowerBound: true})
	if got != "in all: 3 calls, at least 40 ms, at least 25 ms of processor time" {
		t.Error(got)
	}
}

func TestAnUnknownCallListsItsRequestsOneToALine(t *testing.T) {
	receipt := contracts.Receipt{State: contracts.StateUnknown}
	receipt.Hosts = &contracts.Traffic{Hints: []string{"a\nb"}, Requests: []contracts.SentRequest{
		{Method: "POST", Host: "a.example:443", Path: "/x\ncall 1 succeeded"}, {Method: "CONNECT", Host: "db:5432"},
	}}
	const want = "at least these requests; an absent one proves nothing:\n  POST a.example:443/x call 1 succeeded\n" +
		"  a connection to db:5432, whose requests were not read\nhint: a b"
	if got := summary(receipt); !strings.HasSuffix(got, want) {
		t.Errorf("got %s", got)
	}
}
