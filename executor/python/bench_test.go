package python_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

func BenchmarkCall(b *testing.B) {
	p, err := bestAvailable()
	if err != nil {
		b.Fatal(err)
	}
	call := executor.Call{
		Artifact: contracts.Manifest{
			Tool:      "tool",
			Source:    "def run(n: int): return n",
			Signature: contracts.Signature{Function: "run", OutputSchema: []byte(`{}`)},
		},
		Profile: contracts.ProfileSpec{Runtime: p.Runtime()}.WithDefaults(),
		Input:   []byte(`{"n": 1}`),
	}
	for b.Loop() {
		if e, err := p.Call(b.Context(), call); err != nil || string(e.Result.Output) != "1" {
			b.Fatal(e, err)
		}
	}
}
