// Package openai is a developer.Generator on chat completions, from OpenAI or
// any compatible server, such as Ollama, vLLM or llama.cpp.
package openai

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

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
}

// New checks the configuration, and sends nothing.
func New(config Config) (developer.Generator, error) {
	endpoint, err := provider.NewEndpoint(cmp.Or(config.URL, defaultURL), config.Key)
	if err != nil {
		return nil, err
	}
	return &generator{endpoint: endpoint, model: cmp.Or(config.Model, DefaultModel)}, nil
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
	}
	if call.Key != "" {
		options = append(options, option.WithAPIKey(call.Key))
	}
	// A service by itself, unlike a client, reads nothing from the environment.
	service := sdk.NewChatCompletionService(options...)
	completion, err := service.New(ctx, g.request(prompt))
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

	// OpenAI's newer models refuse max_tokens, while Ollama silently ignores max_completion_tokens.
	// So an unknown server gets max_tokens, which at worst fails aloud.
	host := "." + strings.ToLower(g.endpoint.URL.Hostname())
	if slices.ContainsFunc(openAIDomains, func(domain string) bool { return strings.HasSuffix(host, domain) }) {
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
	reply := developer.Reply{Text: cmp.Or(choice.Message.Content, choice.Message.Refusal), Tokens: tokens(completion.Usage)}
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

func tokens(usage sdk.CompletionUsage) *int64 {
	if !usage.JSON.PromptTokens.Valid() || !usage.JSON.CompletionTokens.Valid() {
		return nil
	}
	total := provider.TotalTokens(usage.PromptTokens, usage.CompletionTokens)
	// Some servers count reasoning only in their own total.
	if total != nil && usage.TotalTokens > *total {
		return &usage.TotalTokens
	}
	return total
}
