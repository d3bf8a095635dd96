package openai

import (
	"testing"

	"github.com/qilbee-tools/platform/refserver/developer"
)

// The rest is tested beside Anthropic's generator, in internal/provider.
func TestTheOutputLimitIsInTheFieldThatTheServerObeys(t *testing.T) {
	for url, isOpenAI := range map[string]bool{
		"":                             true,
		"https://eu.api.openai.com/v1": true,
		"https://example.openai.azure.com/openai/v1": true,
		"http://127.0.0.1:11434/v1":                  false,
		"https://api.openai.com.example/v1":          false,
	} {
		made, err := New(Config{URL: url})
		if err != nil {
			t.Fatal(err)
		}
		request := made.(*generator).request(developer.Prompt{MaxOutputTokens: 7})
		obeyed, other := request.MaxTokens, request.MaxCompletionTokens
		if isOpenAI {
			obeyed, other = other, obeyed
		}
		if obeyed.Value != 7 || other.Valid() {
			t.Errorf(
				"%q: max_tokens is %v and max_completion_tokens is %v", url, request.MaxTokens,
				request.MaxCompletionTokens,
			)
		}
	}
}
