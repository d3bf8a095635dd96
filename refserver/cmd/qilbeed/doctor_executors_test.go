package main

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/executor"
)

func TestDescribeEnforcement(t *testing.T) {
	for said, want := range map[executor.Enforcement]string{
		{}:                  "does not say",
		{Memory: "\x1b[2J"}: "does not say",
		{Memory: executor.MemoryByCgroups, FairShares: true}:  "by cgroups and fair",
		{Memory: executor.MemoryByCgroups}:                    "delegate the cpu controller",
		{Memory: executor.MemoryBySampling, FairShares: true}: "delegate the memory controller",
		{Memory: executor.MemoryBySampling}:                   "Delegate=yes",
	} {
		if got := describeEnforcement(said); !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %q in it", said, got, want)
		}
	}
}
