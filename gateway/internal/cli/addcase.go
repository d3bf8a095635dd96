package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) caseCommand() *cobra.Command {
	return newParent("case", "Add to the cases that a tool holds", a.caseAdd())
}

func (a *app) caseAdd() *cobra.Command {
	var request contracts.AddCaseRequest
	var expected, caseFile string
	cmd := newCommand("add NAME --from ID", "Make a call's input a case that every later release must pass")
	cmd.Flags().StringVar(&request.From, "from", "", "the call's `ID`")
	cmd.Flags().StringVar(&expected, "expect", "",
		"the output to expect, as `JSON` or @file (default: what the call gave, or any output if it met a bug)")
	cmd.Flags().StringVar(&request.Raises, "raises", "", "the `exception` to expect, in place of an output")
	cmd.Flags().StringVar(&caseFile, "case", "",
		"a `file` of one case, whose http and now go with the call's input, as try --record --save writes it")
	requireFlags(cmd, "from")
	cmd.MarkFlagsMutuallyExclusive("expect", "raises")
	return a.withClient(cmd, func(ctx context.Context, args []string) (err error) {
		if expected != "" {
			if request.Expected, err = a.readExpected(expected); err != nil {
				return contracts.Wrap(err, "--expect")
			}
		}
		if caseFile != "" {
			if request.Conditions, err = a.readConditions(caseFile); err != nil {
				return contracts.Wrap(err, "--case")
			}
		}
		added, err := a.client.AddCase(ctx, args[0], request)
		if err != nil {
			return err
		}
		return a.print(added, func() { a.sayAdded(added) })
	})
}

func (a *app) sayAdded(added contracts.AddedCase) {
	if added.Added {
		a.say("added a case that %s; %s now holds %s", demandOf(added.Case), added.Tool, count(added.Cases, "case"))
	} else {
		a.say("%s already holds a case of this input, which %s", added.Tool, demandOf(added.Case))
	}
	if added.EndedCanary != "" {
		a.note("this ended the canary of %s, which was not evaluated on the case: ship it again", added.Tool)
	}
	if added.OtherRevision && added.Added {
		a.note("the call ran another revision than the current release, whose answer may differ")
	}
	if added.ReleaseFails {
		a.note("the current release fails this case. It stays current, and the next one must pass")
	}
}

func demandOf(c contracts.Case) string {
	switch {
	case c.Expected != nil:
		return fmt.Sprintf("expects %.200s", c.Expected)
	case c.Raises != "":
		return fmt.Sprintf("must raise %.200s", oneLine(c.Raises))
	case c.Matches != nil:
		return "must match a schema"
	}
	return "must succeed, with any output"
}
