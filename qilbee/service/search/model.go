package search

import (
	"context"
	"errors"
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

// Run embeds releases until ctx ends.
func (s *Service) Run(context.Context) {}
