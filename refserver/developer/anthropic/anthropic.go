// Package anthropic is a developer.Generator on Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/qilbee-tools/platform/refserver/developer"
	"github.com/qilbee-tools/platform/refserver/developer/internal/provider"
)

// DefaultModel is used when a Config names none.
const DefaultModel = sdk.ModelClaudeSonnet5_5

const (
	defaultURL = "https://api.anthropic.com"
	// Given no timeout, the SDK sets ten minutes and refuses long replies.
	noTimeout = 365 * 24 * time.Hour
)

// Config says which model to ask. Nothing but the proxy is taken from the environment.
type Config struct {
	// URL is the base, without /v1. If it is empty, it is Anthropic's own.
	URL   string
	Model string
	// Key is asked at each call. It is nil if none is needed.
	Key func(context.Context) (string, error)
	// Workspace is the ID of the workspace to use, which a key for several must give.
	Workspace string
}

type generator struct {
	endpoint  *provider.Endpoint
	model     string
	workspace string
}

// New checks the configuration, and sends nothing.
func New(config Config) (developer.Generator, error) {
	endpoint, err := provider.NewEndpoint(cmp.Or(config.URL, defaultURL), config.Key)
	if err != nil {
		return nil, err
	}
	return &generator{endpoint: endpoint, model: cmp.Or(config.Model, DefaultModel), workspace: config.Workspace}, nil
}

func (g *generator) Model() string { return g.model }

func (g *generator) Generate(ctx context.Context, prompt developer.Prompt) (developer.Reply, error) {
	call, err := g.endpoint.Begin(ctx, prompt)
	if err != nil {
		return developer.Reply{}, err
	}
	options := []option.RequestOption{
		option.WithBaseURL(g.endpoint.URL.String()),
		option.WithHTTPClient(call),
		option.WithMaxRetries(0),
		option.WithRequestTimeout(noTimeout),
		// The environment could otherwise have prompts copied into traces.
		option.WithoutOpenTelemetry(),
		option.WithOpenTelemetryPropagation(false),
	}
	if call.Key != "" {
		options = append(options, option.WithAPIKey(call.Key))
	}
	// A service by itself, unlike a client, looks for no credentials or settings.
	service := sdk.NewMessageService(options...)
	message, err := service.New(ctx, g.request(prompt))
	if err != nil {
		return developer.Reply{}, call.Explain(ctx, err)
	}
	return readReply(message)
}

func (g *generator) request(prompt developer.Prompt) sdk.MessageNewParams {
	request := sdk.MessageNewParams{
		Model:     g.model,
		MaxTokens: prompt.MaxOutputTokens,
		Messages:  []sdk.MessageParam{sdk.NewUserMessage(sdk.NewTextBlock(prompt.User))},
	}
	if prompt.System != "" {
		request.System = []sdk.TextBlockParam{{Text: prompt.System}}
	}
	if g.workspace != "" {
		request.WorkspaceID = sdk.String(g.workspace)
	}
	return request
}

func readReply(message *sdk.Message) (developer.Reply, error) {
	if message == nil || message.StopReason == "" || !message.JSON.Content.Valid() {
		return developer.Reply{}, provider.Lost(errors.New("the response holds no finished message"))
	}
	var text strings.Builder
	for _, block := range message.Content {
		if block.Type == "text" {
			text.WriteString(block.Text)
		}
	}
	reply := developer.Reply{Text: text.String(), Ending: ending(message.StopReason)}
	if usage := message.Usage; usage.JSON.InputTokens.Valid() && usage.JSON.OutputTokens.Valid() {
		// Cached input is not part of InputTokens.
		reply.Tokens = provider.TotalTokens(
			usage.InputTokens, usage.CacheCreationInputTokens, usage.CacheReadInputTokens, usage.OutputTokens)
		reply.InputTokens = usage.InputTokens + usage.CacheCreationInputTokens + usage.CacheReadInputTokens
	}
	return reply, nil
}

func ending(reason sdk.StopReason) developer.Ending {
	switch reason {
	case sdk.StopReasonMaxTokens, sdk.StopReasonModelContextWindowExceeded:
		return developer.CutOff
	case sdk.StopReasonRefusal:
		return developer.Refused
	default:
		return developer.Complete
	}
}
