package cli

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
)

func (a *app) try() *cobra.Command {
	var push pushFlags
	var call callFlags
	var cases string
	cmd := newCommand("try FILE [INPUT]", "Push a file and call it once, without releasing it")
	push.register(cmd)
	call.register(cmd)
	cmd.Flags().StringVar(&cases, "save", "", "add the answer as a case to this `file`")
	cmd.Flags().BoolVar(&call.request.Record, "record", false,
		"make this one call for real, with its hosts and secrets, and record its HTTP exchanges (needs policy_admin)")
	cmd.MarkFlagsMutuallyExclusive("record", "live-eval")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		if err := push.read(a, args[0]); err != nil {
			return err
		}
		if err := call.read(a, optional(args, 1)); err != nil {
			return err
		}
		defer call.out.close()
		answer := casefile.Entry{Case: contracts.Case{Input: call.request.Input}}
		if cases != "" {
			draft, err := a.openDraftCases(cases)
			if err != nil {
				return err
			}
			answer.Tool = a.toolToSaveFor(ctx, push, draft.casesFile)
		}
		push.request.Draft = true
		pushed, err := a.pushFile(ctx, push)
		if err != nil {
			return err
		}
		call.request.Tool, call.request.Draft = pushed.Tool, pushed.Digest
		receipt, err := a.invoke(ctx, call)
		if err != nil {
			return err
		}
		a.concludeTry(ctx, tried{pushed, receipt, call.request.Record}, savedCase{path: cases, Entry: answer})
		return nil
	})
}

// tried is a call that try made.
type tried struct {
	artifact   contracts.Artifact
	receipt    contracts.Receipt
	isRecorded bool
}

// concludeTry gives hints, shows the recording, and saves the answer if it has a path.
func (a *app) concludeTry(ctx context.Context, t tried, answer savedCase) {
	failed := t.receipt.State == contracts.StateFailed
	lackedSecrets := failed && len(t.artifact.Secrets) > 0 && !t.isRecorded
	if lackedSecrets {
		a.note("hint: try ran %s without its secrets; an administrator's --record runs it with them", t.artifact.Tool)
	}
	if failed {
		a.hint(ctx, t.artifact, t.receipt.Result)
	}
	if t.isRecorded && t.receipt.State.Final() {
		var err error
		if answer.Conditions, err = a.showRecording(ctx, t.artifact, t.receipt); err != nil {
			a.note("qilbee: this call cannot be a case: %v", err)
			if answer.path != "" && a.status == exitDone {
				a.status = exitRefused
			}
			return
		}
		t.receipt.Output = asPlayedBack(t.receipt.Output, t.receipt.ID, answer.Conditions)
	}
	switch {
	case answer.path == "":
	case lackedSecrets:
		a.note("nothing was saved: it may have failed only for want of its secrets")
	case t.isRecorded && lacksOf(t.artifact, t.receipt.Result) != nil:
		a.note("nothing was saved: it may have failed only for want of a host or a secret")
	default:
		answer.result, answer.inline = t.receipt.Result, t.artifact.Runtime.Harness == inlineHarness
		a.saveAnswer(ctx, answer, t.receipt)
	}
}

// toolToSaveFor returns the "tool" of a saved case. That is empty unless the file of cases is shared,
// or is the first one beside a source in which --name chose among several tools.
func (a *app) toolToSaveFor(ctx context.Context, push pushFlags, cases casesFile) string {
	if cases.tools != nil {
		return push.nameIn(cases)
	}
	isSibling := filepath.Clean(cases.path) == filepath.Clean(siblingCases(push.path))
	if len(cases.cases) > 0 || !isSibling || push.name == stem(push.path) || push.command {
		return ""
	}
	tools, _ := a.inspect(ctx, push) // the push reports any fault
	isChosen := func(tool contracts.SourceTool) bool { return toolName(tool.Name) == push.name }
	if len(tools) > 1 && slices.ContainsFunc(tools, isChosen) {
		return push.name
	}
	return ""
}

// saveAnswer reports on standard error alone, since the receipt has been printed as the result.
func (a *app) saveAnswer(ctx context.Context, answer savedCase, receipt contracts.Receipt) {
	path := answer.path
	var loose []string
	switch failure := receipt.Error; {
	case receipt.PayloadErased:
		a.note("nothing was saved: the call's result was erased")
		return
	case receipt.State == contracts.StateSucceeded:
		answer.Expected, loose = patternsFor(receipt.Result)
	case failure != nil && failure.Code.Raised() && len(failure.Exception) > 0:
		answer.Raises = failure.Exception[0]
	case failure != nil:
		a.note("nothing was saved: a case expects an output or an exception, and this is %s", failure.Code)
		return
	default:
		a.note("nothing was saved: the call is %s", receipt.State)
		return
	}
	if len(answer.HTTP) > 0 && !a.approveRecording(ctx, path) {
		a.note("nothing was saved")
		return
	}
	switch line, added, err := a.saveCase(ctx, answer); {
	case err != nil:
		a.status = exitRefused
		a.note("qilbee: nothing was saved: %v", err)
	case added && answer.Raises != "":
		a.note(
			"saved the case at line %d of %s: every later revision must raise %s", line, path, oneLine(answer.Raises),
		)
	case added:
		a.note("saved the case at line %d of %s", line, path)
		if len(loose) > 0 {
			a.note("it checks only the media type of %s: that format embeds the time, so its digest changes",
				commas(loose))
		}
	default:
		a.note("%s has this case already, at line %d", path, line)
	}
}
