// Package openai is a developer.Generator on chat completions, from OpenAI or
// any compatible server, such as Ollama, vLLM or llama.cpp.
package openai

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/qilbee-tools/platform/refserver/developer"
	"github.com/qilbee-tools/platform/refserver/developer/internal/provider"
)

// DefaultModel is used when a Config names none.
const DefaultModel = sdk.ChatModelGPT6_2Sol

const defaultURL = "https://api.openai.com/v1"

// openAIDomains serve OpenAI's own API.
var openAIDomains = []string{".api.openai.com", ".openai.azure.com", ".cognitiveservices.azure.com"}

// Config says which model to ask. Nothing but the proxy is taken from the environment.
type Config struct {
	// URL is the base, such as http://127.0.0.1:11434/v1. If it is empty, it is OpenAI's own.
	URL   string
	Model string
	// Key is asked at each call. It is nil if none is needed.
	Key func(context.Context) (string, error)
}

type generator struct {
	endpoint *provider.Endpoint
	model    string
	// refusesMaxTokens is set once the server is known to need max_completion_tokens, as OpenAI's newer models do.
	// Until then it gets max_tokens, since Ollama ignores the other and would have no limit.
	refusesMaxTokens atomic.Bool
}

// New checks the configuration, and sends nothing.
func New(config Config) (developer.Generator, error) {
	endpoint, err := provider.NewEndpoint(cmp.Or(config.URL, defaultURL), config.Key)
	if err != nil {
		return nil, err
	}
	g := &generator{endpoint: endpoint, model: cmp.Or(config.Model, DefaultModel)}
	host := "." + strings.ToLower(endpoint.URL.Hostname())
	isWithin := func(domain string) bool { return strings.HasSuffix(host, domain) }
	g.refusesMaxTokens.Store(slices.ContainsFunc(openAIDomains, isWithin))
	return g, nil
}

func (g *generator) Model() string { return g.model }

func (g *generator) Generate(ctx context.Context, prompt developer.Prompt) (developer.Reply, error) {
	request := g.request(prompt)
	reply, err := g.send(ctx, prompt, request)
	if request.MaxTokens.Valid() && errors.Is(err, provider.ErrMaxTokensUnsupported) {
		g.refusesMaxTokens.Store(true)
		return g.send(ctx, prompt, g.request(prompt))
	}
	return reply, err
}

func (g *generator) send(
	ctx context.Context, prompt developer.Prompt, request sdk.ChatCompletionNewParams,
) (developer.Reply, error) {
	call, err := g.endpoint.Begin(ctx, prompt)
	if err != nil {
		return developer.Reply{}, err
	}
	options := []option.RequestOption{
		option.WithBaseURL(g.endpoint.URL.String()),
		option.WithHTTPClient(call),
		option.WithMaxRetries(0),
	}
	if call.Key != "" {
		options = append(options, option.WithAPIKey(call.Key))
	}
	// A service by itself, unlike a client, reads nothing from the environment.
	service := sdk.NewChatCompletionService(options...)
	completion, err := service.New(ctx, request)
	if err != nil {
		return developer.Reply{}, call.Explain(ctx, err)
	}
	return readReply(completion)
}

func (g *generator) request(prompt developer.Prompt) sdk.ChatCompletionNewParams {
	request := sdk.ChatCompletionNewParams{Model: g.model}
	if prompt.System != "" {
		request.Messages = append(request.Messages, sdk.SystemMessage(prompt.System))
	}
	request.Messages = append(request.Messages, sdk.UserMessage(prompt.User))
	if g.refusesMaxTokens.Load() {
		request.MaxCompletionTokens = sdk.Int(prompt.MaxOutputTokens)
	} else {
		request.MaxTokens = sdk.Int(prompt.MaxOutputTokens)
	}
	return request
}

func readReply(completion *sdk.ChatCompletion) (developer.Reply, error) {
	if completion == nil || len(completion.Choices) == 0 {
		return developer.Reply{}, provider.Lost(errors.New("the response holds no choice"))
	}
	choice := completion.Choices[0]
	reply := developer.Reply{
		Text:   cmp.Or(choice.Message.Content, choice.Message.Refusal),
		Tokens: tokens(completion.Usage),
	}
	reply.InputTokens = inputTokens(completion.Usage)
	switch {
	case choice.Message.Refusal != "" || choice.FinishReason == "content_filter":
		reply.Ending = developer.Refused
	case choice.FinishReason == "length":
		reply.Ending = developer.CutOff
	// Some compatible servers report their own failure as a reason to finish.
	case choice.FinishReason == "abort" || choice.FinishReason == "error" || !choice.JSON.Message.Valid():
		return developer.Reply{}, provider.Lost(errors.New("the response holds no finished message"))
	}
	return reply, nil
}

// inputTokens includes cached ones. The protocol counts them in prompt_tokens, which a larger count of them disproves.
func inputTokens(usage sdk.CompletionUsage) int64 {
	if cached := usage.PromptTokensDetails.CachedTokens; cached > usage.PromptTokens {
		return usage.PromptTokens + cached
	}
	return usage.PromptTokens
}

func tokens(usage sdk.CompletionUsage) *int64 {
	if !usage.JSON.PromptTokens.Valid() || !usage.JSON.CompletionTokens.Valid() {
		return nil
	}
	total := provider.TotalTokens(inputTokens(usage), usage.CompletionTokens)
	// Some servers count reasoning only in their own total.
	if total != nil && usage.TotalTokens > *total {
		return &usage.TotalTokens
	}
	return total
}
