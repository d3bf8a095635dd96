package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

func (a *app) erase() *cobra.Command {
	var call, tenant, id string
	var yes bool
	cmd := newCommand("erase --invocation ID | --tenant NAME",
		"Erase calls' inputs, outputs and logs, and their copies")
	flags := cmd.Flags()
	flags.StringVar(&call, "invocation", "", "erase the call with this `ID`")
	flags.StringVar(&tenant, "tenant", "", "erase every call and case of the tenant with this `name`")
	flags.StringVar(&id, "id", "",
		"the erasure's ID: a repeat under one ID follows the same erasure (default: a new one)")
	flags.BoolVar(&yes, "yes", false, "do not ask first")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		if (call == "") == (tenant == "") {
			return errors.New("give either --invocation ID or --tenant NAME")
		}
		if tenant != "" && a.scope != "" {
			return errors.New("--tenant erases every scope of the tenant, so it does not go with --scope")
		}
		request, answer := contracts.ErasureRequest{Everything: true}, tenant
		warning := fmt.Sprintf("This erases the input, output and logs of every call of tenant %s, in every scope, "+
			"every case of its tools, and the objective of every development. Open developments are cancelled.", tenant)
		if call != "" {
			me, err := a.client.Me(ctx)
			if err != nil {
				return err
			}
			tenant, answer = me.Tenant, "yes"
			request = contracts.ErasureRequest{Scope: a.client.Scope(), Invocation: call}
			warning = fmt.Sprintf("This erases the input, output and logs of call %s and of the calls above and below "+
				"it, and every case in scope %s that has one of their inputs.", call, request.Scope)
		}
		if !yes {
			if err := a.confirm(ctx, warning, answer); err != nil {
				return err
			}
		}
		e, err := a.followErasure(ctx, tenant, cmp.Or(id, client.NewID()), request)
		if err != nil {
			return err
		}
		if !e.Complete() {
			a.status = exitFailed
		}
		return a.print(e, func() { a.explainErasure(e) })
	})
}

// confirm takes an answer only from a terminal, so that a script's input is never taken for one.
func (a *app) confirm(ctx context.Context, warning, answer string) error {
	if _, is := terminal(a.stdin); !is {
		return fmt.Errorf("%s That cannot be undone, and there is no terminal to ask on: give --yes", warning)
	}
	if a.ask(ctx, fmt.Sprintf("%s\nThat cannot be undone. To go on, type %q: ", warning, answer)) != answer {
		return errors.New("not confirmed, so nothing was changed")
	}
	return nil
}

// ask returns the line that is typed, or nothing after an interrupt.
func (a *app) ask(ctx context.Context, question string) string {
	fmt.Fprint(a.err, question)
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		typed <- strings.TrimSpace(line)
	}()
	select {
	case line := <-typed:
		return line
	case <-ctx.Done():
		a.note("")
		return ""
	}
}

func (a *app) followErasure(
	ctx context.Context, tenant, id string, request contracts.ErasureRequest,
) (contracts.Erasure, error) {
	e, err := a.client.Erase(ctx, tenant, id, request)
	if err != nil && !errors.Is(err, contracts.OutcomeUnknown) {
		return e, err
	}
	note := a.progressNotes()
	for err == nil && !e.Ended() {
		e, err = a.client.Erasure(ctx, tenant, id, 2*time.Second)
		if err == nil && !e.Ended() {
			line := fmt.Sprintf("erasure %s: %s so far", id, count(e.Calls, "call"))
			if e.WaitingFor != "" {
				line += "; waiting for " + e.WaitingFor
			}
			note(line)
		}
	}
	if err != nil {
		advice := "an erasure that has started goes on at the server. To follow it, repeat the command with --id " + id
		return e, unknownError{id, advice, err}
	}
	return e, nil
}

func (a *app) explainErasure(e contracts.Erasure) {
	a.say("erasure %s erased %s", e.ID, count(e.Calls, "call"))
	if len(e.Tools) > 0 {
		a.say("tools that lost a case: %s. Take it out of your own files too, or the next ship brings it back",
			commas(e.Tools))
	}
	if len(e.Retired) > 0 {
		a.say("retired executors were not asked: %s. If they were retired by force, destroy their journals",
			commas(e.Retired))
	}
	if len(e.Unreached) > 0 {
		a.say("not complete: these executors could not be reached, and may still hold results: %s. "+
			"Each drops them when it is back; erase again, under a new ID, to be sure", commas(e.Unreached))
	}
	if e.Damaged {
		a.say("not complete: damaged records were passed over, and may still hold copies. " +
			"Have the operator run qilbeed check and repair what it names, and erase again under a new ID")
	}
	if len(e.Open) > 0 {
		a.say("not complete: these calls are not final, and were left: %s. "+
			"Wait for them, or cancel or resolve them, and erase again under a new ID", commas(e.Open))
	}
}
