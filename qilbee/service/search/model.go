package search

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/vector"
)

// Embedder is a model that turns texts into vectors, whose cosine says how alike their meanings are.
// Its methods must be safe for concurrent use.
type Embedder interface {
	// Model names the model. Vectors are stored under this name, so another model needs another name.
	Model() string
	// Embed returns a vector for each text, in their order, and gives up when ctx ends. Its error is logged.
	// It is an ErrTextRefused if other or shorter texts might succeed.
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// ErrTextRefused means that a model is there, and would not embed what it was given.
var ErrTextRefused = errors.New("the embedding model refused the text")

const (
	queryTimeout      = 2 * time.Second
	backgroundTimeout = time.Minute
	probeInterval     = time.Second
	probeText         = "search"
	maxEmbeddedQuery  = 1000
)

// Why a search fell back to words. Callers see these, and only the log has the model's own error.
const (
	fallbackFailed     = "the embedding model is unavailable"
	fallbackSlow       = "the embedding model is too slow"
	fallbackRefused    = "the embedding model refused the query"
	fallbackUnembedded = "no tool has been embedded yet"
	fallbackDimensions = "the embedding model's vectors have changed size, but its name has not"
)

// model checks an Embedder's replies, and keeps searches from waiting for one that is away.
type model struct {
	Embedder
	log *slog.Logger

	mu sync.Mutex
	// outage is why searches do not ask the model, until a probe succeeds.
	outage  string
	probing bool
	probed  time.Time
}

// modelKey stands for a model in IDs and ranks, where its name might be too long or hold a slash.
func modelKey(name string) string { return digest.Bytes([]byte(name)).Hex()[:16] }

func (m *model) key() string { return modelKey(m.Model()) }

func (m *model) embed(ctx context.Context, timeout time.Duration, texts ...string) ([]vector.Vector, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	replies, err := m.Embed(ctx, texts)
	if err != nil {
		return nil, err
	}
	if len(replies) != len(texts) {
		return nil, fmt.Errorf("the embedding model gave %d vectors for %d texts", len(replies), len(texts))
	}
	vectors := make([]vector.Vector, len(replies))
	for i, numbers := range replies {
		if len(numbers) != len(replies[0]) {
			const uneven = "the embedding model gave vectors of %d and %d numbers"
			return nil, fmt.Errorf(uneven, len(replies[0]), len(numbers))
		}
		if vectors[i], err = vector.Quantize(numbers); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrTextRefused, err)
		}
	}
	return vectors, nil
}

// embedQuery returns a query's vector, or else why there is none.
func (m *model) embedQuery(ctx context.Context, words string) (_ vector.Vector, fallback string) {
	if outage := m.currentOutage(); outage != "" {
		m.startProbe(ctx)
		return vector.Vector{}, outage
	}
	vectors, err := m.embed(ctx, queryTimeout, fmt.Sprintf("%.*s", maxEmbeddedQuery, words))
	switch {
	case err == nil:
		return vectors[0], ""
	// Neither one caller's query nor its leaving may turn the model off for the others.
	case errors.Is(err, ErrTextRefused):
		m.startProbe(ctx) // a broken server may refuse every text
		return vector.Vector{}, fallbackRefused
	case ctx.Err() != nil:
		return vector.Vector{}, fallbackFailed
	case errors.Is(err, context.DeadlineExceeded):
		fallback = fallbackSlow
	default:
		fallback = fallbackFailed
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteOutage(ctx, fallback, err)
	return vector.Vector{}, fallback
}

// noteOutage needs the lock.
func (m *model) noteOutage(ctx context.Context, outage string, cause error) {
	if m.outage == "" {
		m.log.WarnContext(ctx, "search ranks by words until the embedding model is back", "error", cause)
	}
	m.outage = outage
}

func (m *model) currentOutage() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.outage
}

// startProbe does nothing unless a probe is due.
func (m *model) startProbe(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.probing && time.Since(m.probed) > probeInterval {
		m.probing = true
		go m.probe(context.WithoutCancel(ctx))
	}
}

// probe waits longer than a search would, since some servers stop loading a model when its caller leaves.
func (m *model) probe(ctx context.Context) {
	start := time.Now()
	_, err := m.embed(ctx, backgroundTimeout, probeText)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.probing, m.probed = false, time.Now()
	switch {
	case err != nil && m.outage == "":
		m.noteOutage(ctx, fallbackFailed, err)
	case err == nil && m.outage != "" && time.Since(start) < queryTimeout:
		m.outage = ""
		m.log.InfoContext(ctx, "the embedding model is back")
	}
}
