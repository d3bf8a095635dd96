package search

import (
	"fmt"
	"strings"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/storage"
)

const (
	// embeddings has a row for each model and tool. Its rank is the model's key and then the rank of the listing
	// that it was made from. One job writes a scope's rows, in that order, so a reader misses none.
	embeddings storage.Table[embedding] = "tool_embedding"
	// embeddingJobs has a row for each model in a scope, under the model's key.
	embeddingJobs storage.Table[embeddingJob] = "embedding_job"

	maxEmbeddedText = 2000
)

type embedding struct {
	Model string `json:"model"`
	Tool  string `json:"tool"`
	// Text is the digest of the listing's text. The vector counts only while that is the same.
	Text   digest.Digest `json:"text"`
	Vector []byte        `json:"vector"`
}

type embeddingJob struct {
	Model string `json:"model"`
	// Cursor is the rank of the last listing that is done.
	Cursor     string `json:"cursor,omitzero"`
	Dimensions int    `json:"dimensions,omitzero"`
	// Failures counts the attempts since the last one that succeeded.
	Failures int `json:"failures,omitzero"`
}

// text is what a model is given of a tool, with the most telling part first, since models cut long texts.
func (l listing) text() string {
	text := spaced(l.Tool) + ": " + l.Description
	if len(l.Parameters) > 0 {
		text += "\nParameters: " + spaced(strings.Join(l.Parameters, ", ")) + ". " + l.Notes
	}
	return strings.TrimSpace(fmt.Sprintf("%.*s", maxEmbeddedText, text))
}

func (l listing) textDigest() digest.Digest { return digest.Bytes([]byte(l.text())) }
