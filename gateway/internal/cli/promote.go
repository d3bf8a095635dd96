package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// promotionReport is what promote prints.
type promotionReport struct {
	evaluationReport
	HiddenLeft bool `json:"hidden_cases_left,omitzero"`
}

func (a *app) promote() *cobra.Command {
	var target string
	var replaceCases bool
	var publish publishFlags
	cmd := newCommand("promote NAME --to SCOPE", "Evaluate and publish a tool's exact release in another scope")
	cmd.Flags().StringVar(&target, "to", "", "the `scope` to release it in")
	cmd.Flags().BoolVar(&replaceCases, "replace-cases", false,
		"drop the cases that the tool holds in that scope (needs policy_admin)")
	cmd.Flags().BoolVar(&publish.AllowUndo, "allow-undo", false,
		"release even code that the tool was rolled back from in that scope")
	publish.register(cmd)
	requireFlags(cmd, "to")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		if err := contracts.CheckName("scope", target); err != nil {
			return err
		}
		promotion, err := a.client.PreparePromotion(ctx, args[0])
		if err != nil {
			return err
		}
		promotion.Request.ReplaceCases, promotion.Request.KeepRollbacks = replaceCases, !publish.AllowUndo
		source := a.client.Scope()
		a.note("promoting release %d of %s from %s to %s", promotion.Release.Number, args[0], source, target)
		for _, file := range filesOfCases(promotion.Request.Cases) {
			a.files.addStored(file, a.client)
		}
		a.scope, a.client = target, a.client.InScope(target)
		a.noteNewScope(ctx)

		evaluated, err := a.evaluate(ctx, evalFlags{request: promotion.Request})
		if err != nil {
			return adviseInTarget(err, args[0], source, target)
		}
		a.noteHiddenCases(promotion, source)
		if err := a.rollOut(ctx, &evaluated, publish); err != nil {
			return adviseInTarget(err, args[0], source, target)
		}
		return a.print(promotionReport{evaluated, promotion.HiddenLeft}, func() {
			a.explainDecision(evaluated)
			a.sayRollout(evaluated.rollout)
		})
	})
}

func (a *app) noteHiddenCases(promotion client.Promotion, source string) {
	switch {
	case promotion.HiddenLeft:
		a.note("its hidden cases stayed in %s, and did not run: carrying them needs audit and policy_admin", source)
	case promotion.HiddenCases > 0:
		a.note("carried %s, which only a key with audit can read", count(promotion.HiddenCases, "hidden case"))
	}
}

// adviseInTarget makes the commands in a refusal act on the target scope, which is not the user's current one.
func adviseInTarget(err error, tool, source, target string) error {
	refusal, ok := errors.AsType[*contracts.Error](err)
	if !ok {
		return err
	}
	advised, inTarget := *refusal, "qilbee --scope "+target+" "
	switch message := refusal.Message; {
	case refusal.Code == contracts.NotReleased:
		advised.Message += "\npromote each child before its parent"
	case strings.HasPrefix(message, "in the scope "+source+":"):
		advised.Message = strings.ReplaceAll(message, ": qilbee ", ": qilbee --scope "+source+" ")
	case refusal.Code == contracts.ReleaseMismatch:
		advised.Message = strings.Replace(message, "ship it with --allow-undo", "promote it with --allow-undo", 1)
	case refusal.Code == contracts.NotGranted && strings.HasSuffix(message, "--live-eval"):
		advised.Message += ": " + inTarget + "policy set " + tool + " --rule RULE --live-eval"
	case contracts.IsAny(err, contracts.NotGranted, contracts.ToolArchived):
		advised.Message = strings.ReplaceAll(message, "qilbee ", inTarget)
	default:
		return err
	}
	return &advised
}
