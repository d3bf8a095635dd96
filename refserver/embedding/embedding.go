// Package embedding is a refserver.Embedder on the embeddings route of OpenAI or
// any compatible server, such as Ollama, vLLM or llama.cpp.
package embedding

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/service/search"
)

// maxBytesPerText is room for the longest vector, however its numbers are written.
const maxBytesPerText = 512 << 10

// Config says which model to ask. Nothing but the proxy is taken from the environment.
type Config struct {
	// URL is the base, such as http://127.0.0.1:11434/v1.
	URL   string
	Model string
	// Key is empty if none is needed.
	Key string
	// AllowPlaintext allows an http:// URL off loopback.
	AllowPlaintext bool
}

// Client is safe for concurrent use.
type Client struct {
	url, model, key string
	http            *http.Client
}

// New checks the configuration, and sends nothing.
func New(config Config) (*Client, error) {
	// These errors do not repeat the URL, which may hold a credential.
	base, err := url.Parse(config.URL)
	switch {
	case config.URL == "" || config.Model == "":
		return nil, errors.New("search by meaning needs both an embedding URL and an embedding model")
	case err != nil || base.Hostname() == "" || (base.Scheme != "http" && base.Scheme != "https"):
		return nil, errors.New("the embedding URL must look like http://127.0.0.1:11434/v1")
	case base.User != nil || base.RawQuery != "":
		return nil, errors.New("the embedding URL must have no user, password or query")
	case base.Scheme == "http" && !contracts.IsLoopback(base.Hostname()) && !config.AllowPlaintext:
		return nil, errors.New("the embedding URL would carry queries and any key in the clear: " +
			"use https, or on a private network set embedding.allow_plaintext")
	}
	client := &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 16},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Client{base.JoinPath("embeddings").String(), config.Model, strings.TrimSpace(config.Key), client}, nil
}

// Model is the model's name.
func (c *Client) Model() string { return c.model }

// Embed returns a vector for each text, in their order.
func (c *Client) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	body, err := json.Marshal(map[string]any{"model": c.model, "input": texts, "encoding_format": "float"})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	// Not sent. It lets net/http repeat the request if a kept connection has gone stale.
	request.Header["Idempotency-Key"] = nil
	if c.key != "" {
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	// An error's body is left out, since it may quote the key or a query.
	switch response.StatusCode {
	case http.StatusOK:
		return readVectors(io.LimitReader(response.Body, int64(len(texts))*maxBytesPerText), len(texts))
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity,
		http.StatusInternalServerError: // which is llama.cpp's answer to a text that is too long
		return nil, fmt.Errorf("%w, with status %d", search.ErrTextRefused, response.StatusCode)
	}
	return nil, fmt.Errorf("the embedding server answered with status %d", response.StatusCode)
}

func readVectors(body io.Reader, count int) ([][]float32, error) {
	var reply struct {
		Data []struct {
			Index     int      `json:"index"`
			Embedding []number `json:"embedding"`
		} `json:"data"`
	}
	if err := json.NewDecoder(body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("read the embedding server's reply: %w", err)
	}
	if len(reply.Data) != count {
		return nil, fmt.Errorf("the embedding server gave %d vectors for %d texts", len(reply.Data), count)
	}
	vectors := make([][]float32, count)
	for _, item := range reply.Data {
		if item.Index < 0 || item.Index >= count || vectors[item.Index] != nil {
			return nil, fmt.Errorf("the embedding server's index %d is repeated or out of range", item.Index)
		}
		vectors[item.Index] = make([]float32, len(item.Embedding))
		for i, value := range item.Embedding {
			vectors[item.Index][i] = float32(value)
		}
	}
	return vectors, nil
}

// number refuses null, which is how some servers write NaN, and which a float32 would read as 0.
type number float32

func (n *number) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 32)
	if err != nil {
		return fmt.Errorf("%w: its vector holds something other than a finite number", search.ErrTextRefused)
	}
	*n = number(value)
	return nil
}
