package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

func (a *app) signal() *cobra.Command {
	var request contracts.SignalRequest
	var id string
	cmd := newCommand("signal NAME --reason TEXT", "Revoke a revision as unsafe, and fall back to an earlier release")
	flags := cmd.Flags()
	flags.StringVar(&request.Reason, "reason", "", "why, for callers and for the audit log")
	flags.StringVar(&request.Artifact, "artifact", "",
		"the revision's `digest`, or the first 8 or more digits (default: the current one)")
	flags.StringVar(&request.Invocation, "invocation", "",
		"in place of --artifact, the `ID` of a call that ran the revision")
	flags.StringVar(&id, "id", "", "the signal's ID: a repeat under one ID does nothing more (default: a new one)")
	requireFlags(cmd, "reason")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		id = cmp.Or(id, client.NewID())
		signal, err := a.client.Signal(ctx, args[0], id, request)
		if errors.Is(err, contracts.OutcomeUnknown) {
			advice := "it may have arrived. Repeat this with --id " + id +
				"; without that, it could revoke the fallback too"
			return unknownError{id, advice, err}
		}
		if err != nil {
			return err
		}
		return a.print(signal, func() { a.saySignal(signal) })
	})
}

func (a *app) saySignal(signal contracts.Signal) {
	if signal.Repeated {
		a.say("artifact %s of %s was revoked already", signal.Artifact.Short(), signal.Tool)
	} else {
		a.say("revoked artifact %s of %s", signal.Artifact.Short(), signal.Tool)
	}
	switch {
	case signal.Fallback != nil:
		a.sayCurrent(*signal.Fallback)
	case signal.Stopped:
		a.say("%s has no release to call, so calls are refused until it gets one", signal.Tool)
	default:
		a.say("it is not current, so %s stays at its release", signal.Tool)
	}
	a.sayBroken(signal.Breaks)
}
