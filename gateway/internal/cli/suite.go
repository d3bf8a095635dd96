package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func (a *app) suite() *cobra.Command {
	return newParent("suite", "Store, list and show suites", a.suiteCreate(), a.suiteList(), a.suiteShow())
}

func (a *app) suiteCreate() *cobra.Command {
	cmd := newCommand("create FILE", "Store a hidden suite, for use as a holdout")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		stored, err := a.createHoldout(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(stored, func() {
			a.note("it has %s, and this digest:", count(stored.Cases, "distinct case"))
			a.say("%s", stored.Digest)
		})
	})
}

func (a *app) suiteList() *cobra.Command {
	cmd := newCommand("list", "List the holdouts")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		return printList(a, a.client.Holdouts(ctx), "DIGEST\tCASES\tBY\tAT", func(s contracts.SuiteInfo) []any {
			return []any{s.Digest, s.Cases, s.CreatedBy, s.CreatedAt}
		})
	})
}

func (a *app) suiteShow() *cobra.Command {
	cmd := newCommand("show NAME", "Print a tool's visible cases, or a hidden suite if NAME is its digest")
	return a.withClient(cmd, func(ctx context.Context, args []string) (err error) {
		var suite contracts.Suite
		if sum := digest.Digest(args[0]); sum.Valid() {
			suite, err = a.client.HiddenSuite(ctx, sum)
		} else {
			suite, err = a.client.VisibleSuite(ctx, args[0])
		}
		if err != nil {
			return err
		}
		suite = suite.Remaining()
		return a.print(contracts.Page[contracts.Case]{Items: suite.Cases}, func() {
			for _, c := range suite.Cases {
				line, _ := strictjson.Marshal(c) // it has just been decoded
				a.say("%s", line)
			}
		})
	})
}

func (a *app) createHoldout(ctx context.Context, path string) (contracts.SuiteInfo, error) {
	file, err := a.readCases(path)
	if err != nil {
		return contracts.SuiteInfo{}, err
	}
	stored, err := sendWithFiles(ctx, a, filesOfCases(file.cases), func() (contracts.SuiteInfo, error) {
		return a.client.CreateHoldout(ctx, file.cases)
	})
	return stored, file.locate(err)
}
