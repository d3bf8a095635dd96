// Package embeddingtest is a mock embedding model, for tests and benchmarks.
package embeddingtest

import (
	"encoding/json"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"strings"
	"unicode"
)

const dimensions = 384

// Model answers as an OpenAI-compatible server does, at any path. A text's vector
// is the sum of a random direction for each of its words. The zero value will do.
type Model struct {
	// Synonyms gives some words the meaning of others.
	Synonyms map[string]string
	// Before, if set, sees each request's texts first. Unless it returns 0, that is the answer's status.
	Before func(r *http.Request, texts []string) (status int)
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if m.Before != nil {
		if status := m.Before(r, request.Input); status != 0 {
			w.WriteHeader(status)
			return
		}
	}
	var data []any
	for i, text := range request.Input {
		data = append(data, map[string]any{"index": i, "embedding": m.vector(request.Model, text)})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
}

// vector differs for each model's name, as real models' do.
func (m *Model) vector(model, text string) []float32 {
	sum := make([]float32, dimensions)
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if meaning, known := m.Synonyms[word]; known {
			word = meaning
		}
		seed := fnv.New64a()
		seed.Write([]byte(model + " " + word))
		random := rand.New(rand.NewPCG(seed.Sum64(), 0))
		for i := range sum {
			sum[i] += random.Float32() - 0.5
		}
	}
	return sum
}
