package canary

import (
	"context"
	"fmt"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/canary"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
	"github.com/qilbee-tools/platform/storage"
)

// watcher is who stops a canary that fails. No key can have this subject.
const watcher = "_canary"

// Watch is the feed.Consumer that counts the calls of canaries and of their releases.
func (s Service) Watch(ctx context.Context, tx *storage.Tx, in contracts.Namespace, items []feed.Item) error {
	byTool := map[string][]contracts.CallSummary{}
	for _, item := range items {
		if call := item.Call; call != nil && call.OfRelease() && !item.Bypass {
			byTool[call.Tool] = append(byTool[call.Tool], *call)
		}
	}
	if len(byTool) == 0 {
		return nil
	}
	names, err := s.catalog().ToolsWithCanaries(ctx, nil, in)
	if err != nil {
		return err
	}
	for _, name := range names {
		if calls := byTool[name]; len(calls) > 0 {
			if err := s.watch(ctx, tx, in, name, calls); err != nil {
				return err
			}
		}
	}
	return nil
}

// watch counts some calls of one tool, and stops its canary if they show it to be worse.
func (s Service) watch(
	ctx context.Context, tx *storage.Tx, in contracts.Namespace, name string, calls []contracts.CallSummary,
) error {
	tool, err := toolstore.Tools.SalvageOne(ctx, s.Gate.Store, in, name)
	if err != nil || tool.Value.Canary == nil {
		return err
	}
	row, err := s.catalog().RunningCanary(ctx, in, tool.Value)
	if err != nil || row.Value.Ended != nil {
		return err
	}
	status := &row.Value
	for _, call := range calls {
		canary.Count(status, call)
	}
	status.Evidence = canary.Evidence(status.Percent, status.Calls)
	cause, reason := contracts.CanaryFailing, describeFailures(status.Calls)
	switch {
	case row.Damage != nil:
		cause, reason = contracts.CanaryStopped, "its counts were damaged, so it could not be judged"
	case status.Evidence < canary.StopAt:
		row.Put(tx)
		return nil
	}
	tool.Value.Canary = nil
	tool.Put(tx)
	permit := access.Permit{
		In:     in,
		Caller: contracts.Principal{Tenant: in.Tenant, Grant: contracts.Grant{Subject: watcher}},
	}
	toolstore.StageCanaryEnd(tx, permit, row.Row, cause, reason)
	notify.Stage(tx, contracts.NotifyCanaryStopped, contracts.Notification{Namespace: in, Tool: name, ID: status.ID})
	return nil
}

func describeFailures(calls contracts.CanaryCalls) string {
	rate := func(arm contracts.ArmCounts) string {
		return fmt.Sprintf("%d of %d", arm.Failed+arm.Refused, arm.Failed+arm.Refused+arm.Succeeded)
	}
	return fmt.Sprintf("it failed %s calls, and the release %s", rate(calls.Canary), rate(calls.Release))
}
