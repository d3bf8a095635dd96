package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/qilbee-tools/platform/contracts"
)

const maxListedCalls = 100

// historyTools are for learning from the calls that were made.
func historyTools() []builtin {
	return []builtin{
		{
			name:        "list_calls",
			needs:       contracts.CallReaders(),
			readOnly:    true,
			run:         withArguments(Server.listCalls),
			description: "List callers' calls that have ended, newest first. get_receipt gives one's result and input.",
			properties: map[string]property{
				"name":   text("Only this tool's."),
				"state":  text("succeeded, failed, cancelled, not_started or abandoned."),
				"caller": text("Only this subject's."),
				"since":  text("An age, like 1h or 7d, or a time, like 2027-01-15T09:00:00Z."),
				"until":  text("Like since. For older calls, give the last one's settled_at."),
				"limit":  {Type: "integer", Description: "20 by default, and at most 100."},
			},
		},
		{
			name:        "add_case",
			needs:       anyOf(contracts.CanPublish),
			needsAuthor: true,
			run:         withArguments(Server.addCase),
			required:    []string{"invocation_id"},
			description: "Make a call's input a case that every later release of its tool must pass. " +
				"It ends the tool's canary, and only an administrator can take it back.",
			properties: map[string]property{
				"invocation_id": text("The call's ID."),
				"name":          text("The tool that it called."),
				"expected":      {Description: "The output to expect: by default the call's own, or any if it failed."},
				"raises":        text("The exception to expect, in place of an output."),
				"http":          listOf("object", "For a tool with network access: as in a case of propose_tool."),
				"now":           text("What the tool's clock shows in this case, like 2027-01-15T09:00:00Z."),
			},
		},
	}
}

type listCallsArguments struct {
	Name   string          `json:"name"`
	State  contracts.State `json:"state"`
	Caller string          `json:"caller"`
	Since  string          `json:"since"`
	Until  string          `json:"until"`
	Limit  int             `json:"limit"`
}

type listedCalls struct {
	Calls []contracts.CallSummary `json:"calls"`
	More  bool                    `json:"more,omitzero"`
}

func (s Server) listCalls(ctx context.Context, a listCallsArguments) (any, error) {
	now := time.Now().UTC()
	since, err := contracts.ParseMoment(a.Since, now)
	if err != nil {
		return nil, err
	}
	until, err := contracts.ParseMoment(a.Until, now)
	if err != nil {
		return nil, err
	}
	if a.Limit < 0 || a.Limit > maxListedCalls {
		return nil, contracts.InvalidRequest.Errorf("the limit must be from 1 to %d", maxListedCalls)
	}
	filter := contracts.CallFilter{
		Tool: a.Name, State: a.State, Caller: a.Caller, Since: since, Until: until, Released: true,
	}
	found, err := s.Client.LatestCalls(ctx, filter, cmp.Or(a.Limit, 20))
	return listedCalls{found.Items, found.Next != ""}, err
}

type addCaseArguments struct {
	Invocation string          `json:"invocation_id"`
	Name       string          `json:"name"`
	Expected   json.RawMessage `json:"expected"`
	Raises     string          `json:"raises"`
	contracts.Conditions
}

func (s Server) addCase(ctx context.Context, a addCaseArguments) (any, error) {
	call, err := s.callOf(ctx, a.Invocation, a.Name)
	if err != nil {
		return nil, err
	}
	request := contracts.AddCaseRequest{From: call.ID, Expected: a.Expected, Raises: a.Raises, Conditions: a.Conditions}
	return s.Client.AddCase(ctx, call.Tool, request)
}
