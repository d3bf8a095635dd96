package mcp

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
)

type canaryArguments struct {
	Name          string `json:"name"`
	Action        string `json:"action"`
	AcceptChanges bool   `json:"accept_changes"`
}

func canaryTool() builtin {
	return builtin{
		name:        "manage_canary",
		needs:       anyOf(contracts.CanPublish),
		needsAuthor: true,
		run:         withArguments(Server.manageCanary),
		required:    []string{"name", "action"},
		description: "Compare a tool's canary with its release, promote it to be the release, or stop it.",
		properties: map[string]property{
			"name":           text("The tool's name."),
			"action":         text(`"show", "promote" or "stop".`),
			"accept_changes": {Type: "boolean", Description: "With promote: as in propose_tool."},
		},
	}
}

func (s Server) manageCanary(ctx context.Context, a canaryArguments) (any, error) {
	if a.Action == "show" {
		return s.Client.Canaries(ctx, a.Name)
	}
	if a.Action != "promote" && a.Action != "stop" {
		return nil, contracts.InvalidRequest.Errorf("the action is show, promote or stop, not %.40q", a.Action)
	}
	running, err := s.Client.RunningCanary(ctx, a.Name)
	if err != nil {
		return nil, err
	}
	if a.Action == "stop" {
		return s.Client.StopCanary(ctx, a.Name, running.ID)
	}
	p := proposal{Tool: a.Name, Stage: "canary", Artifact: running.Artifact, Decision: running.Decision}
	promotion := contracts.CanaryPromotion{AcceptChanges: a.AcceptChanges}
	release, err := s.Client.PromoteCanary(ctx, a.Name, running.ID, promotion)
	if p.Replay = refusedReplay(err); p.Replay != nil {
		p.Reason = err.Error()
		p.Next = "It is not promoted. " + answersAreData + "If all the new ones are right, promote it with accept_changes."
		return errorResult(p), nil
	}
	p.noteRelease(release)
	return p, err
}
