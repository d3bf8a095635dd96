package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) tenantLimits() *cobra.Command {
	var request contracts.LimitsRequest
	changes := false
	cmd := newCommand("limits NAME", "Show or set a tenant's quotas on calls, processor time and storage")
	limit := func(resource contracts.Resource, field **int64, parse func(string) (int64, error), usage string) {
		cmd.Flags().Func(string(resource), usage+", or none", func(text string) error {
			changes = true
			if text == "none" {
				request.Remove = append(request.Remove, resource)
				return nil
			}
			amount, err := parse(text)
			*field = &amount
			return err
		})
	}
	limit(contracts.ResourceCalls, &request.Calls, parseCalls, "the `number` of calls in each period")
	limit(contracts.ResourceCPU, &request.CPUMS, parseCPU, "the processor `time` in each period, like 90m or 10h")
	limit(contracts.ResourceStorage, &request.StoredBytes, parseSize, "the `size` of all it stores, like 20GiB")
	cmd.Flags().StringVar((*string)(&request.Per), "per", "", "the `period`: day, or month, which a new quota has")
	return a.withClient(cmd, func(ctx context.Context, args []string) (err error) {
		if a.scope != "" {
			return errors.New("quotas hold for every scope of the tenant, so they do not go with --scope")
		}
		var limits contracts.TenantLimits
		if changes || request.Per != "" {
			limits, err = a.client.SetLimits(ctx, args[0], request)
		} else {
			limits, err = a.client.Limits(ctx, args[0])
		}
		if err != nil {
			return err
		}
		return a.printLimits(limits)
	})
}

func (a *app) printLimits(limits contracts.TenantLimits) error {
	if limits.Unseen {
		a.note("nothing else is stored of a tenant %s: check the name, unless it has yet to sign in", limits.Tenant)
	}
	if a.json || len(limits.Quotas) == 0 {
		return a.print(limits, func() { a.say("tenant %s has no quotas", limits.Tenant) })
	}
	return printTable(
		a,
		limits.Quotas,
		"QUOTA\tLIMIT\tPER\tUSED\tRESETS\tOWNER\tSET BY",
		func(u contracts.QuotaUse) []any {
			used, resets, owner := u.Resource.Format(u.Used), u.ResetsAt.UTC().Format(time.RFC3339), "tenant"
			if u.Resource == contracts.ResourceStorage {
				used, resets = roughSize(u.Used), "-"
			}
			if u.ByOperator {
				owner = "operator"
			}
			return []any{u.Resource, u.Resource.Format(u.Limit), cmp.Or(u.Per, "-"), used, resets, owner, u.SetBy}
		},
	)
}

func parseCalls(text string) (int64, error) {
	calls, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errors.New("write a whole number, or none")
	}
	return calls, nil
}

func parseCPU(text string) (int64, error) {
	cpu, err := time.ParseDuration(text)
	if err != nil || cpu%time.Millisecond != 0 {
		return 0, errors.New("write a time of whole milliseconds, like 90m or 10h, or none")
	}
	return cpu.Milliseconds(), nil
}

func parseSize(text string) (int64, error) {
	var size sizeFlag
	err := size.Set(text)
	return int64(size), err
}
