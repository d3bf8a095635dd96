package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/qilbee-tools/platform/refserver/developer"
	"github.com/qilbee-tools/platform/refserver/developer/anthropic"
	"github.com/qilbee-tools/platform/refserver/developer/openai"
)

const (
	providerAnthropic = "anthropic"
	providerOpenAI    = "openai"
)

var errNoModel = errors.New(
	"no model is configured: give --model-url URL --model NAME, or set ANTHROPIC_API_KEY or OPENAI_API_KEY",
)

// modelSettings choose a model. Its fields are exported so that dev can hand them to its worker.
type modelSettings struct {
	Provider, URL, Name, Key, Workspace string
	MaxOutputTokens                     int64
}

func (m *modelSettings) register(flags *pflag.FlagSet) {
	flags.StringVar(&m.URL, "model-url", "",
		"an OpenAI-compatible base `URL`, like http://127.0.0.1:11434/v1; its key, if any, is QILBEE_MODEL_KEY")
	flags.StringVar(&m.Name, "model", "", "the model's `name` (default, for a provider's own service: a current one)")
	flags.StringVar(&m.Provider, "provider", "",
		"anthropic or openai (default: openai with --model-url, else the one whose key is set)")
	flags.Int64Var(&m.MaxOutputTokens, "max-output-tokens", developer.DefaultMaxOutputTokens,
		"the longest that one reply may be, thinking included")
}

// complete fills in what the environment says. A provider's own key never goes to --model-url.
func (m modelSettings) complete() (modelSettings, error) {
	switch {
	case m.MaxOutputTokens < 1:
		return m, errors.New("--max-output-tokens must be positive")
	case m.Provider != "" && m.Provider != providerAnthropic && m.Provider != providerOpenAI:
		return m, errors.New("--provider is anthropic or openai")
	case m.URL != "" && m.Name == "":
		return m, errors.New("--model-url needs --model NAME")
	case m.URL != "":
		m.Provider, m.Key = cmp.Or(m.Provider, providerOpenAI), os.Getenv("QILBEE_MODEL_KEY")
	case m.Provider == providerAnthropic || (m.Provider == "" && os.Getenv("ANTHROPIC_API_KEY") != ""):
		m.Provider, m.URL, m.Key = providerAnthropic, os.Getenv("ANTHROPIC_BASE_URL"), os.Getenv("ANTHROPIC_API_KEY")
		m.Name = cmp.Or(m.Name, anthropic.DefaultModel)
	case m.Provider == providerOpenAI || os.Getenv("OPENAI_API_KEY") != "":
		m.Provider, m.URL, m.Key = providerOpenAI, os.Getenv("OPENAI_BASE_URL"), os.Getenv("OPENAI_API_KEY")
		m.Name = cmp.Or(m.Name, openai.DefaultModel)
	default:
		return m, errNoModel
	}
	m.Workspace = strings.TrimSpace(os.Getenv("ANTHROPIC_WORKSPACE_ID"))
	return m, nil
}

// generator uses the settings' own key unless it is given a way to get one.
func (m modelSettings) generator(key func(context.Context) (string, error)) (developer.Generator, error) {
	if key == nil && m.Key != "" {
		key = func(context.Context) (string, error) { return m.Key, nil }
	}
	switch {
	case key == nil && m.URL == "":
		return nil, fmt.Errorf("there is no key for %s: set %s_API_KEY", m.Provider, strings.ToUpper(m.Provider))
	case m.Provider == providerAnthropic:
		return anthropic.New(anthropic.Config{URL: m.URL, Model: m.Name, Key: key, Workspace: m.Workspace})
	}
	return openai.New(openai.Config{URL: m.URL, Model: m.Name, Key: key})
}
