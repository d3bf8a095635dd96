package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) calls() *cobra.Command {
	var filter contracts.CallFilter
	var since, until string
	var limit int
	var all bool
	cmd := newCommand("calls [NAME]", "List the calls that have ended, newest first")
	flags := cmd.Flags()
	flags.StringVar((*string)(&filter.State), "state", "",
		"only those in this `state`: succeeded, failed, cancelled, not_started or abandoned")
	flags.StringVar(&filter.Caller, "caller", "", "only those of this `subject`")
	flags.StringVar(&since, "since", "", "only those that ended at this `time` or later, such as 1h, 7d or 2027-01-15")
	flags.StringVar(&until, "until", "", "only those that ended before this `time`")
	flags.IntVar(&limit, "limit", 50, "the most calls to list")
	flags.BoolVar(&all, "all", false, "also list the calls of drafts, evaluations, developments and replays")
	return a.withClient(cmd, func(ctx context.Context, args []string) (err error) {
		filter.Tool, filter.Released = optional(args, 0), !all
		if limit < 1 {
			return errors.New("--limit must be at least 1")
		}
		if filter.Since, err = contracts.ParseMoment(since, time.Now()); err != nil {
			return contracts.Wrap(err, "--since")
		}
		if filter.Until, err = contracts.ParseMoment(until, time.Now()); err != nil {
			return contracts.Wrap(err, "--until")
		}
		found, err := a.client.LatestCalls(ctx, filter, limit)
		if err != nil {
			return err
		}
		if len(found.Items) == 0 && filter.Tool != "" {
			// Only a key with read can tell that the name is wrong.
			if _, err := a.client.Tool(ctx, filter.Tool); errors.Is(err, contracts.NotFound) {
				return err
			}
		}
		if a.json {
			return a.print(found, nil)
		}
		const header = "ID\tSTATE\tCODE\tTOOL\tRAN AS\tCALLER\tENDED"
		err = printTable(a, found.Items, header, func(c contracts.CallSummary) []any {
			return []any{c.ID, c.State, c.Code, c.Tool, ranAs(c), c.Caller, c.SettledAt}
		})
		if found.Next != "" {
			a.note("there may be older ones: raise --limit, or give --until")
		}
		return err
	})
}

func ranAs(c contracts.CallSummary) string {
	switch {
	case c.Replay:
		return "replay"
	case c.Evaluation != "":
		return "evaluation"
	case c.Development != "":
		return "development"
	case !c.OfRelease():
		return "draft"
	case c.Canary != "":
		return "canary"
	}
	return fmt.Sprint("release ", *c.Release)
}
