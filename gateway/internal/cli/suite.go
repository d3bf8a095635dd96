package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func (a *app) suite() *cobra.Command {
	create := a.command(
		"create FILE",
		"Store a hidden suite, for use as a holdout",
		func(ctx context.Context, args []string) error {
			stored, err := a.createHoldout(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(stored, func() {
				a.note("it has %s, and this digest:", count(stored.Cases, "distinct case"))
				a.say("%s", stored.Digest)
			})
		},
	)
	list := a.command("list", "List the holdouts", func(ctx context.Context, _ []string) error {
		return printList(a, a.client.Holdouts(ctx), "DIGEST\tCASES\tBY\tAT", func(s contracts.SuiteInfo) []any {
			return []any{s.Digest, s.Cases, s.CreatedBy, s.CreatedAt}
		})
	})
	show := a.command(
		"show NAME",
		"Print a tool's visible cases, or given a digest, a hidden suite's",
		func(ctx context.Context, args []string) (err error) {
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
		},
	)
	return parent("suite", "Store, list and show suites", create, list, show)
}

func (a *app) createHoldout(ctx context.Context, path string) (contracts.SuiteInfo, error) {
	file, err := a.readCases(path)
	if err != nil {
		return contracts.SuiteInfo{}, err
	}
	stored, err := a.client.CreateHoldout(ctx, file.cases)
	return stored, file.locate(err)
}

// casesFile is a file of cases, with the line of each.
type casesFile struct {
	path  string
	cases []contracts.Case
	lines []int
}

func (a *app) readCases(path string) (casesFile, error) {
	text, err := a.readText(path, contracts.MaxSuiteBytes)
	if err != nil {
		return casesFile{}, err
	}
	cases, lines, err := casefile.ParseLines(text)
	return casesFile{path, cases, lines}, contracts.Wrap(err, path)
}

// locate adds the line to a server's refusal, which knows a case only by its place in the request.
func (f casesFile) locate(err error) error {
	var number int
	if _, _ = fmt.Sscanf(fmt.Sprint(err), "case %d", &number); number > 0 && number <= len(f.lines) {
		return contracts.Wrap(err, fmt.Sprintf("%s: line %d", f.path, f.lines[number-1]))
	}
	return err
}
