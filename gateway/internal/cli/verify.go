package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/decision"
)

const maxExportBytes = 256 << 20

func (a *app) verify() *cobra.Command {
	var trusted []string
	cmd := &cobra.Command{
		Use: "verify FILE", Short: "Recompute a decision from its export, with no server", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := a.readText(args[0], maxExportBytes)
			if err != nil {
				return err
			}
			var export contracts.Export
			if err := strictjson.Unmarshal(text, &export); err != nil || export.Evaluation.Decision == nil {
				return errors.Join(fmt.Errorf("%s is not what qilbee decision export prints", args[0]), err)
			}
			return a.printVerification(export, trusted)
		},
	}
	cmd.Flags().StringSliceVar(&trusted, "executor-key", nil,
		"accept receipts only from executors with these public `keys`")
	return cmd
}

func (a *app) printVerification(export contracts.Export, trusted []string) error {
	signers := map[string]bool{}
	fault := decision.Verify(export)
	for _, receipt := range export.Receipts {
		signers[receipt.ExecutorKey] = true
		if len(trusted) > 0 && !slices.Contains(trusted, receipt.ExecutorKey) {
			fault = fmt.Errorf("a receipt is signed by the key %.64q, which is not among those given",
				receipt.ExecutorKey)
		}
	}
	e := export.Evaluation
	result := struct {
		Verified bool              `json:"verified"`
		Fault    string            `json:"fault,omitzero"`
		Verdict  contracts.Verdict `json:"verdict"`
		Keys     []string          `json:"executor_keys"`
	}{Verified: fault == nil, Verdict: e.Decision.Verdict, Keys: slices.Sorted(maps.Keys(signers))}
	if fault != nil {
		a.status, result.Fault = exitFailed, fault.Error()
		return a.print(result, func() { a.say("decision %s does not verify: %v", e.ID, fault) })
	}
	return a.print(result, func() {
		a.say("decision %s verifies: %s %s is %s, on %d receipts",
			e.ID, e.Tool, e.Candidate.Short(), e.Decision.Verdict, len(export.Receipts))
		a.explainHidden(e.Hidden)
		if len(trusted) == 0 {
			a.note("they are signed by %s; compare that with your executors' keys, or give --executor-key",
				join(result.Keys))
		}
	})
}
