package mcp

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

const askUser = "You cannot change that from here. Tell your user what was refused."

// authority is what an agent can do, and so what it may be advised to do.
type authority struct {
	contracts.Grant
	author bool
}

func (s Server) authorityOf(me contracts.Principal) authority { return authority{me.Grant, s.Author} }

func (a authority) offers(b builtin) bool {
	return slices.ContainsFunc(b.needs, a.Can) && (a.author || !b.needsAuthor)
}

// with gives a step that takes a built-in tool, if the agent has that tool.
func (a authority) with(tool, step string) string {
	if !a.offers(*builtinNamed(tool)) {
		return ""
	}
	return " " + step
}

func (a authority) canRelease() bool {
	return a.offers(*builtinNamed("propose_tool")) && a.Can(contracts.CanEvaluate) && a.Can(contracts.CanPublish)
}

type refusedAnswer struct {
	Error struct {
		Code    contracts.Code `json:"code"`
		Message string         `json:"message"`
	} `json:"error"`
	Next    string `json:"next"`
	FreshID string `json:"fresh_invocation_id,omitzero"`
}

// errNeedsID marks the refusal of a call to a tool with network access that came with no ID.
var errNeedsID = errors.New("it needs an invocation_id")

// refuse answers a refusal of a request to a tool, built in or not.
func (s Server) refuse(ctx context.Context, tool string, err error) reply {
	var answer refusedAnswer
	answer.Error.Code, answer.Error.Message = contracts.InvalidRequest, err.Error()
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		answer.Error.Code = refusal.Code
	}
	if builtinNamed(tool) == nil {
		tool = "call_tool"
	}
	code := answer.Error.Code
	answer.Next = nextForAnyKey(code)
	if answer.Next == "" {
		me, _ := s.Client.CheckKey(ctx) // with no answer, the advice assumes no capability
		answer.Next = s.authorityOf(me).next(tool, code)
	}
	if errors.Is(err, errNeedsID) {
		answer.Next = "Use call_tool, with fresh_invocation_id as its invocation_id."
	}
	if tool == "call_tool" && (code == contracts.IdempotencyConflict || errors.Is(err, errNeedsID)) {
		answer.FreshID = client.NewID()
	}
	return errorResult(answer)
}

// nextForAnyKey is empty if the step depends on what the agent can do.
func nextForAnyKey(code contracts.Code) string {
	switch code {
	case contracts.Overloaded, contracts.Unavailable, contracts.NoExecutor, contracts.PackagesUnavailable,
		contracts.DiskFull, contracts.RestorePending, contracts.Internal, contracts.OutcomeUnknown:
		return "Wait a little, and repeat this with the same arguments. If it goes on, tell your user."
	case contracts.Unauthenticated:
		return "Ask your user for a new key, or to sign in again."
	case contracts.InvalidRequest, contracts.InvalidSource, contracts.InvalidSchema, contracts.InvalidCases:
		return "Correct the arguments as the message says, and try again. A qilbee command is for your user to run."
	case contracts.LimitExceeded:
		return "Stay within that limit, as by splitting the work, or ask your user to have it raised."
	case contracts.UnknownFile:
		return `Give a file object exactly as one of your calls returned it, or a small file as {"name", "text"}.`
	default:
		return ""
	}
}

func (a authority) next(tool string, code contracts.Code) string {
	findAnother := a.with("search_tools", "search_tools lists the tools that can be called.")
	switch code {
	case contracts.InvalidInput:
		return "Nothing ran. Correct the input as the message says, and try again." +
			a.with("describe_tool", "describe_tool gives the schema and examples.")
	case contracts.IdempotencyConflict:
		if tool != "call_tool" {
			return "That ID belongs to another request. To make a new one, leave the ID out."
		}
		return "Nothing ran now. For a new call, use fresh_invocation_id. " +
			"If you meant to retry, repeat the first arguments exactly, or ask get_receipt."
	case contracts.NotFound:
		if slices.Contains(builtinNamed(tool).required, "invocation_id") {
			return "Check the invocation_id." + a.with("list_calls", "list_calls gives those of recent calls.")
		}
		return "Check the name, or ask your user for it." + findAnother
	case contracts.NotReleased, contracts.ArtifactRevoked:
		if a.canRelease() {
			return "You can release a revision with propose_tool." + findAnother
		}
		return "Ask your user to have a revision released." + findAnother
	case contracts.ToolArchived:
		return "Use another tool, or ask your user to bring this one back." + findAnother
	case contracts.CasesChanged:
		return "If your new case is wrong, correct it. If the tool's own case is wrong: " + a.afterWrongCase()
	case contracts.BreakingChange:
		return "Propose a revision that takes every input and keeps every output that the release does, " +
			"or propose this one under a new name."
	case contracts.NotGranted:
		return "Ask your user to have an administrator grant what the message names, and then repeat this."
	case contracts.Forbidden:
		return a.afterForbidden()
	default:
		return askUser
	}
}

// afterWrongCase is the way on from a wrong case, which every later revision of its tool would have to pass.
func (a authority) afterWrongCase() string {
	switch {
	case a.canRelease() && a.Can(contracts.CanPolicyAdmin):
		return "call propose_tool with replace_cases, and with every case that the tool should keep."
	case a.canRelease():
		return "your key cannot change it. Call propose_tool with a new name and the right cases, and use that tool. " +
			"Tell your user, who can have an administrator correct this one with qilbee ship --replace-cases."
	}
	return "tell your user, who can have an administrator correct it with qilbee ship --replace-cases."
}

func (a authority) afterForbidden() string {
	var usable []string
	for _, b := range builtins() {
		if a.offers(b) {
			usable = append(usable, b.name)
		}
	}
	next := "Trying again will not help. Ask your user to do it, or for the access that the message names."
	if usable == nil {
		return next
	}
	return next + " You can use " + strings.Join(usable, ", ") + "."
}
