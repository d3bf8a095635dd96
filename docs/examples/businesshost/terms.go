package main

import (
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

// The terms below describe this host. learning.json must agree with them.
const (
	sourceID           = "example-orders"
	alpha              = 0.05
	minimumEffect      = 0.1
	maximumFailureRate = 0.1
	// pairs is the fewest on which even a perfect procedure can clear that effect.
	pairs = 8
)

var (
	budget       = learning.Budget{ToolCalls: 8, ElapsedMS: 10_000, InputTokens: 4096, OutputTokens: 1024}
	sourceDigest = pin("source")
	workflow     = learning.Pin{ContentDigest: pin("workflow"), ArtifactRef: "kip:artifact:" + string(pin("workflow"))}

	executorIdentity = learning.Identity{
		PrincipalID:       "kip:principal:example-executor",
		ControlDomain:     "example-business",
		ToolVersions:      map[string]string{"workflow": "1"},
		ModelDigest:       pin("fixture model"),
		EnvironmentDigest: pin("environment"),
		BaseMemoryDigest:  pin("memory"),
		BudgetDigest:      must(learning.Digest(budget)),
	}
	observerIdentity = learning.ObserverControl{
		PrincipalID:         "kip:principal:example-observer",
		ControlDomain:       "example-audit",
		ConfigurationDigest: must(learning.ObserverConfiguration(workflow, budget)),
	}
)

// pin stands in for the digest of a real thing, such as a model's weights and prompt.
func pin(name string) digest.Digest { return digest.Bytes([]byte("businesshost: " + name)) }

// must is for the digests of plain structs, which cannot fail.
func must(sum digest.Digest, err error) digest.Digest {
	if err != nil {
		panic(err)
	}
	return sum
}
