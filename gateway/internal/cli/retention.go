package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

const day = 24 * time.Hour

func (a *app) retention() *cobra.Command {
	var keep string
	var yes bool
	cmd := newCommand("retention NAME", "Show or set how long a tenant's calls keep their inputs, outputs and logs")
	cmd.Flags().StringVar(&keep, "keep", "", "the `period`, like 30d or 12h, or forever")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask before shortening the period")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		if a.scope != "" {
			return errors.New("retention holds for every scope of the tenant, so it does not go with --scope")
		}
		retention, err := a.client.Retention(ctx, args[0])
		if err == nil && keep != "" {
			retention, err = a.setRetention(ctx, args[0], retention, keep, yes)
		}
		if err != nil {
			return err
		}
		return a.print(retention, func() {
			a.say("tenant %s keeps inputs, outputs and logs %s", args[0], period(retention))
			if retention.CeilingMS != 0 {
				a.say(
					"the operator lets it keep them at most %s",
					period(contracts.Retention{KeepMS: retention.CeilingMS}),
				)
			}
		})
	})
}

func (a *app) setRetention(
	ctx context.Context, tenant string, current contracts.Retention, keep string, yes bool,
) (contracts.Retention, error) {
	wanted, err := parseRetention(keep)
	if err != nil {
		return current, err
	}
	shorter := wanted.KeepMS != 0 && (current.KeepMS == 0 || wanted.KeepMS < current.KeepMS)
	if shorter && !yes {
		warning := fmt.Sprintf("This keeps the inputs, outputs and logs of tenant %s only %s, "+
			"and starts by erasing those that are older.", tenant, period(wanted))
		if err := a.confirm(ctx, warning, "yes"); err != nil {
			return current, err
		}
	}
	return a.client.SetRetention(ctx, tenant, wanted)
}

func parseRetention(text string) (contracts.Retention, error) {
	if text == "forever" {
		return contracts.Retention{}, nil
	}
	keep, err := time.ParseDuration(text)
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		keep = time.Duration(days) * day
	}
	wanted := contracts.Retention{KeepMS: keep.Milliseconds()}
	// Zero could mean either "keep nothing" or "no limit".
	if err == nil && wanted.KeepMS != 0 && wanted.Check() == nil {
		return wanted, nil
	}
	return contracts.Retention{}, fmt.Errorf(
		"--keep takes a period from 1m to 36600d, like 30d or 12h, or forever; not %.40q", text)
}

func period(r contracts.Retention) string {
	switch keep := time.Duration(r.KeepMS) * time.Millisecond; {
	case keep == 0:
		return "forever"
	case keep%day == 0:
		return "for " + count(int(keep/day), "day")
	case keep%time.Hour == 0:
		return "for " + count(int(keep/time.Hour), "hour")
	case keep%time.Minute == 0:
		return "for " + count(int(keep/time.Minute), "minute")
	default:
		return "for " + keep.String()
	}
}
