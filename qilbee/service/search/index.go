package search

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/vector"
)

// BM25's usual constants.
const saturation, lengthWeight = 1.2, 0.75

type document struct {
	contracts.Listing
	dependent bool
	terms     []string
	length    int
	text      digest.Digest
	vector    vector.Vector
	// score is scratch space for one search.
	score float64
}

type posting struct {
	*document
	count float64
}

// index is for one goroutine at a time.
type index struct {
	byName   map[string]*document
	postings map[string][]posting
	length   int
	// vectors are by tool, and embedded counts the documents that have theirs, by its length.
	vectors  map[string]textVector
	embedded map[int]int
}

func newIndex() *index {
	return &index{
		byName: map[string]*document{}, postings: map[string][]posting{},
		vectors: map[string]textVector{}, embedded: map[int]int{},
	}
}

func (x *index) put(listed listing) {
	x.remove(listed.Tool)
	if listed.Withdrawn {
		return
	}
	texts := append([]string{listed.Tool, listed.Description, listed.Notes}, listed.Parameters...)
	d := &document{Listing: listed.Listing, dependent: listed.Dependent, text: listed.textDigest()}
	post := func(term string, count float64) {
		x.postings[term], d.terms = append(x.postings[term], posting{d, count}), append(d.terms, term)
	}
	for term, count := range terms(strings.Join(texts, " ")) {
		post(term, float64(count))
		d.length += count
	}
	for term, share := range nameStarts(d.Tool) {
		post(term, share)
	}
	x.byName[d.Tool], x.length = d, x.length+d.length
	x.attachVector(d)
}

func (x *index) remove(tool string) {
	old := x.byName[tool]
	if old == nil {
		return
	}
	for _, term := range old.terms {
		x.postings[term] = slices.DeleteFunc(x.postings[term], func(p posting) bool { return p.document == old })
		if len(x.postings[term]) == 0 {
			delete(x.postings, term)
		}
	}
	delete(x.byName, tool)
	x.length -= old.length
	if old.vector.Exists() {
		x.embedded[old.vector.Len()]--
	}
}

type candidate struct {
	contracts.Hit
	dependent bool
}

func (d *document) candidate() candidate {
	return candidate{contracts.Hit{Listing: d.Listing, Score: d.score}, d.dependent}
}

// best ranks by words alone unless the query's meaning exists.
func (x *index) best(words string, meaning vector.Vector, limit int) (top []candidate) {
	matched := x.score(words)
	if meaning.Exists() {
		matched = x.addMeaning(matched, meaning)
	}
	for _, d := range x.favourNamed(matched, words) {
		if len(top) < limit || d.score >= top[limit-1].Score {
			at, _ := slices.BinarySearchFunc(top, d, func(hit candidate, d *document) int {
				return cmp.Or(cmp.Compare(d.score, hit.Score), strings.Compare(hit.Tool, d.Tool))
			})
			if at < limit {
				top = slices.Insert(top[:min(len(top), limit-1)], at, d.candidate())
			}
		}
		d.score = 0
	}
	return top
}

// score returns the documents that match, each with its score set.
func (x *index) score(words string) (matched []*document) {
	if words == "" {
		return slices.Collect(maps.Values(x.byName))
	}
	all, asked := float64(len(x.byName)), queryTerms(words)
	// In order, so that every server adds up to the same last digit.
	for _, term := range slices.Sorted(maps.Keys(asked)) {
		holders := float64(len(x.postings[term]))
		weight := float64(asked[term]) * math.Log(1+(all-holders+0.5)/(holders+0.5))
		for _, p := range x.postings[term] {
			if p.score == 0 {
				matched = append(matched, p.document)
			}
			count, relativeLength := p.count, float64(p.length)*all/float64(max(x.length, 1))
			p.score += weight * count * (saturation + 1) / (count + saturation*(1-lengthWeight+lengthWeight*relativeLength))
		}
	}
	return matched
}

// favourNamed puts the tool with exactly that name first, even if its name is a stop word.
func (x *index) favourNamed(matched []*document, name string) []*document {
	named := x.byName[name]
	if named == nil {
		return matched
	}
	if !slices.Contains(matched, named) {
		matched = append(matched, named)
	}
	named.score = 1 + bestScore(matched)
	return matched
}

func bestScore(documents []*document) (best float64) {
	for _, d := range documents {
		best = max(best, d.score)
	}
	return best
}
