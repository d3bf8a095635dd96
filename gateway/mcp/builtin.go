package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// builtin is one of the server's own few tools, through which an agent reaches any number of released ones.
type builtin struct {
	name, description string
	// needs are the capabilities of which a key must have one.
	needs                 []contracts.Capability
	needsAuthor, readOnly bool
	properties            map[string]property
	required              []string
	run                   handler
}

type handler func(s Server, ctx context.Context, arguments json.RawMessage) (any, error)

type property struct {
	Type        string    `json:"type,omitzero"`
	Description string    `json:"description,omitzero"`
	Items       *property `json:"items,omitzero"`
}

func text(description string) property { return property{Type: "string", Description: description} }

func listOf(kind, description string) property {
	return property{Type: "array", Description: description, Items: &property{Type: kind}}
}

func anyOf(capabilities ...contracts.Capability) []contracts.Capability { return capabilities }

const conditionsHelp = `A test sends no request: each is answered from the case's "http", a list like ` +
	`[{"request": {"method": "POST", "url": "https://desk.example.com/tickets", "json": {"title": "No toner"}}, ` +
	`"response": {"status": 201, "json": {"id": 7}}}]. A body is "json", "text" or "base64". Either side may have ` +
	`"headers", and a response may be {"error": "timeout"} or {"error": "reset"}. A request's "ignore" lists what ` +
	`may vary, like ["/sent_at", "?nonce"]. Any other request fails the case, and each one but a GET or HEAD must ` +
	`be made exactly once. "now", like "2027-01-15T09:00:00Z", fixes the tool's clock.`

func builtins() []builtin {
	return slices.Concat(coreTools(), historyTools(), releaseTools(), failureTools())
}

func coreTools() []builtin {
	name, call := text("The tool's name."), map[string]property{"invocation_id": text("The call's ID.")}
	offset := property{Type: "integer", Description: "To read on in an answer that was cut: its next_offset."}
	return []builtin{
		{
			name:        "search_tools",
			needs:       anyOf(contracts.CanRead),
			readOnly:    true,
			run:         withArguments(Server.search),
			description: "Find released tools by what they do, with the recent success rate of each.",
			properties: map[string]property{
				"query": text("What you need, in words. With none, tools come by name."),
				"limit": {Type: "integer", Description: "10 by default, and at most 100."},
			},
		},
		{
			name:        "describe_tool",
			needs:       anyOf(contracts.CanRead),
			readOnly:    true,
			run:         withArguments(Server.describe),
			required:    []string{"name"},
			description: "Read a released tool's description, schemas, limits, hosts and examples.",
			properties: map[string]property{
				"name":   name,
				"source": {Type: "boolean", Description: "Also give its source."},
				"offset": offset,
			},
		},
		{
			name:     "call_tool",
			needs:    anyOf(contracts.CanInvoke),
			run:      Server.callTool,
			required: []string{"name", "input"},
			description: "Run a released tool in a sandbox, at most once for each invocation_id. " +
				"If it is still running or its outcome is not known, ask get_receipt: do not call again.",
			properties: map[string]property{
				"name": name,
				"input": {
					Type:        "object",
					Description: "Its arguments. A file in an earlier output can be given as it is.",
				},
				"invocation_id": text("Required by a tool with network access. Take a fresh_invocation_id from " +
					"an earlier answer, adding -2, -3 for more calls. Reuse an ID only to retry its call."),
			},
		},
		{
			name:     "get_receipt",
			readOnly: true,
			run:      withArguments(Server.receipt),
			properties: map[string]property{
				"invocation_id": text("The call's ID."),
				"input":         {Type: "boolean", Description: "Also give the input that it was called with."},
				"offset":        offset,
			},
			required: []string{"invocation_id"},
			needs: anyOf(
				contracts.CanInvoke, contracts.CanDevelop, contracts.CanRead, contracts.CanResolve, contracts.CanAudit,
			),
			description: "Ask what became of a call, waiting a while if it has not ended. This never runs anything.",
		},
		{
			name:        "cancel_call",
			needs:       anyOf(contracts.CanInvoke, contracts.CanResolve),
			run:         withArguments(Server.cancel),
			properties:  call,
			required:    []string{"invocation_id"},
			description: "Ask that a call stop. It has stopped only if the answer's state is final.",
		},
		{
			name:        "request_repair",
			needs:       anyOf(contracts.CanDevelop),
			needsAuthor: true,
			run:         withArguments(Server.repair),
			required:    []string{"invocation_id"},
			description: "Have the platform's model fix what made a call fail or answer wrongly. " +
				"That gives a tested candidate, and releases nothing.",
			properties: map[string]property{
				"invocation_id": text("The call that went wrong."),
				"name":          text("The tool that it called."),
				"expected":      {Description: "What it should have returned. Needed if the call succeeded."},
				"objective":     text("More for the model to go on."),
				"http": listOf("object", "For a tool with network access: the requests that the fixed tool should "+
					"make for this input, and their answers, as in a case of propose_tool."),
				"now": text(
					"What the tool's clock shows when it is tested on this input, like 2027-01-15T09:00:00Z.",
				),
				"request_id": text("To follow a repair that had not finished: its ID, with the same arguments."),
			},
		},
		{
			name:        "get_runtime_status",
			needs:       anyOf(contracts.CanRead, contracts.CanAudit),
			readOnly:    true,
			run:         withArguments(Server.runtimeStatus),
			properties:  map[string]property{},
			description: "Say whether the learning runtime is at work in this scope, and if not, why.",
		},
	}
}

func builtinNamed(name string) *builtin {
	all := builtins()
	if at := slices.IndexFunc(all, func(b builtin) bool { return b.name == name }); at >= 0 {
		return &all[at]
	}
	return nil
}

func (b builtin) schema() json.RawMessage {
	schema := map[string]any{"type": "object", "properties": b.properties, "additionalProperties": false}
	if b.required != nil {
		schema["required"] = b.required
	}
	encoded, _ := json.Marshal(schema) // it has only text
	return encoded
}

func (b builtin) describe() *sdk.Tool {
	return &sdk.Tool{
		Name:        b.name,
		Description: b.description,
		InputSchema: b.schema(),
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: b.readOnly},
	}
}

// withArguments decodes a tool's arguments, since the SDK's own way would round their numbers.
func withArguments[Arguments any](run func(Server, context.Context, Arguments) (any, error)) handler {
	return func(s Server, ctx context.Context, raw json.RawMessage) (any, error) {
		var arguments Arguments
		if err := strictjson.UnmarshalBounded(raw, &arguments); err != nil {
			return nil, unreadableArguments(err)
		}
		return run(s, ctx, arguments)
	}
}

var errUnreadable = errors.New("the arguments cannot be read")

func unreadableArguments(cause error) error {
	return fmt.Errorf("%w: %s", errUnreadable, cause.Error())
}
