package search

import (
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/vector"
)

const (
	// wordsWeight is what the best BM25 score of a search adds to a cosine.
	wordsWeight = 0.1
	// leastCosine is what a tool needs if it shares no word with the query. Two random
	// directions in 384 dimensions reach it about once in 600 times.
	leastCosine = 0.15
)

type textVector struct {
	text   digest.Digest
	vector vector.Vector
}

// putVector keeps a vector even if it is ahead of its tool's listing.
func (x *index) putVector(stored embedding) {
	v := vector.FromBytes(stored.Vector)
	if !v.Exists() {
		return
	}
	x.vectors[stored.Tool] = textVector{stored.Text, v}
	if d := x.byName[stored.Tool]; d != nil {
		x.attachVector(d)
	}
}

func (x *index) attachVector(d *document) {
	if kept := x.vectors[d.Tool]; kept.text == d.text && !d.vector.Exists() {
		d.vector = kept.vector
		x.embedded[d.vector.Len()]++
	}
}

// whyNotByMeaning is empty if some tool can be compared with the query.
func (x *index) whyNotByMeaning(query vector.Vector) string {
	switch {
	case x.embedded[query.Len()] > 0 || len(x.byName) == 0:
		return ""
	case x.unembedded() == len(x.byName):
		return fallbackUnembedded
	}
	return fallbackDimensions
}

func (x *index) unembedded() int {
	count := len(x.byName)
	for _, embedded := range x.embedded {
		count -= embedded
	}
	return count
}

// addMeaning turns the documents' BM25 scores into the final ones, and returns all that match either way.
func (x *index) addMeaning(byWords []*document, query vector.Vector) (matched []*document) {
	bestWords, bestCosine := bestScore(byWords), leastCosine
	var unembedded []*document
	for _, d := range x.byName {
		hasWords := d.score > 0
		if hasWords {
			d.score /= bestWords
		}
		if d.vector.Len() != query.Len() {
			if hasWords {
				unembedded = append(unembedded, d)
			}
		} else if cosine := query.Cosine(d.vector); hasWords || cosine >= leastCosine {
			d.score, bestCosine = cosine+wordsWeight*d.score, max(bestCosine, cosine)
			matched = append(matched, d)
		}
	}
	// With a cosine of 0, a new tool would come after every other. So its words stand in for its meaning.
	for _, d := range unembedded {
		d.score *= bestCosine + wordsWeight
	}
	return append(matched, unembedded...)
}
