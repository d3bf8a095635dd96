package modeltest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// Request is what a client sent.
type Request struct {
	Body []byte
	// Prompt is the text of all the messages, the system's first, with a newline between them.
	Prompt    string
	Key       string
	Workspace string
	MaxTokens int64
}

func parseRequest(header http.Header, body []byte) (Request, error) {
	var sent struct {
		System              content
		Messages            []struct{ Content content }
		MaxTokens           int64 `json:"max_tokens"`
		MaxCompletionTokens int64 `json:"max_completion_tokens"`
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return Request{}, err
	}
	texts := sent.System
	for _, message := range sent.Messages {
		texts = append(texts, message.Content...)
	}
	return Request{
		Body:      body,
		Prompt:    strings.Join(texts, "\n"),
		Key:       cmp.Or(header.Get("X-Api-Key"), strings.TrimPrefix(header.Get("Authorization"), "Bearer ")),
		Workspace: header.Get("Anthropic-Workspace-Id"),
		MaxTokens: cmp.Or(sent.MaxTokens, sent.MaxCompletionTokens),
	}, nil
}

// content is a message's texts, which both protocols send as a string or as a list of blocks.
type content []string

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{text}
		return nil
	}
	var blocks []struct{ Text string }
	if err := json.Unmarshal(data, &blocks); err != nil {
		return err
	}
	for _, block := range blocks {
		*c = append(*c, block.Text)
	}
	return nil
}
