package learning_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

// The values are those of the protocol's example configuration, which its other implementations share.
func TestDigestsAreTheProtocols(t *testing.T) {
	r := learning.Registration{
		TaskFamily:   contracts.TaskFamily,
		RuleDigest:   learning.RuleDigest(),
		ToolVersions: map[string]string{"workflow": "1"},
		ModelDigest:  "sha256:faf7e4d978742449ef22553e3444aea92f15d9c0459ec0ef89006175dca4e40d",
		Budget:       learning.Budget{ToolCalls: 8, ElapsedMS: 10_000, InputTokens: 4096, OutputTokens: 1024},
		Observer: learning.ObserverControl{
			PrincipalID: "kip:principal:workflow-observer", ControlDomain: "independent-workflow-instrument",
			ConfigurationDigest: "sha256:42b914e08503ea0809ae1118318eb186dcc37da93648ec7aca3a525cf47112e0",
		},
		Alpha:              0.05,
		MinimumEffect:      0.1,
		MaximumFailureRate: 0.1,
		MinimumPairs:       32,
		MaximumPairs:       128,
	}
	budget, _ := learning.Digest(r.Budget)
	contract, _ := r.Contract()
	for want, got := range map[digest.Digest]digest.Digest{
		"sha256:483825326176e7cf196c9a4f0c4922897e9a4427dd57d7c2de611f3ee9b292ff": r.RuleDigest,
		"sha256:788df3c32d47095dd42dfb1acde239629e26b97823848ab127eebd07b38917d3": budget,
		"sha256:2999f0ee9898a7809cc683a40a3aa80bc0c051c62758b712086526b079316c25": contract,
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDecodeMakesNothingUp(t *testing.T) {
	for message, cause := range map[string]string{
		`{"action": "commit", "input_tokens": 1, "output_tokens": 0}`:             "",
		`{"input_tokens": 1, "output_tokens": 0}`:                                 "",
		`{"action": "commit", "input_tokens": 1}`:                                 "/output_tokens",
		`{"action": "commit", "input_tokens": 1, "output_tokens": null}`:          "/output_tokens",
		`{"action": "commit", "input_tokens": -1, "output_tokens": 0}`:            "input_tokens",
		`{"action": "commit", "input_tokens": 1, "output_tokens": 0, "extra": 1}`: "extra",
	} {
		err := learning.Decode([]byte(message), new(learning.Choice))
		if (err == nil) != (cause == "") || (err != nil && !strings.Contains(err.Error(), cause)) {
			t.Errorf("%s: %v", message, err)
		}
	}
}
