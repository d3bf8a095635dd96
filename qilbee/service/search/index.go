package search

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

// BM25's usual constants.
const saturation, lengthWeight = 1.2, 0.75

type document struct {
	contracts.Listing
	dependent bool
	terms     []string
	length    int
	// score is scratch space for one search.
	score float64
}

type posting struct {
	*document
	count int
}

// index is for one goroutine at a time.
type index struct {
	byName   map[string]*document
	postings map[string][]posting
	length   int
}

func newIndex() *index {
	return &index{byName: map[string]*document{}, postings: map[string][]posting{}}
}

func (x *index) put(listed listing) {
	x.remove(listed.Tool)
	if listed.Withdrawn {
		return
	}
	texts := append([]string{listed.Tool, listed.Description, listed.Notes}, listed.Parameters...)
	counts := terms(strings.Join(texts, " "))
	d := &document{Listing: listed.Listing, dependent: listed.Dependent, terms: slices.Collect(maps.Keys(counts))}
	for term, count := range counts {
		x.postings[term] = append(x.postings[term], posting{d, count})
		d.length += count
	}
	x.byName[d.Tool], x.length = d, x.length+d.length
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
}

type candidate struct {
	contracts.Hit
	dependent bool
}

func (d *document) candidate() candidate {
	return candidate{contracts.Hit{Listing: d.Listing, Score: d.score}, d.dependent}
}

func (x *index) best(words string, limit int) (top []candidate) {
	for _, d := range x.score(words) {
		at, _ := slices.BinarySearchFunc(top, d, func(hit candidate, d *document) int {
			return cmp.Or(cmp.Compare(d.score, hit.Score), strings.Compare(hit.Tool, d.Tool))
		})
		if at < limit {
			top = slices.Insert(top[:min(len(top), limit-1)], at, d.candidate())
		}
		d.score = 0
	}
	return top
}

// score returns the documents that match, each with its score set.
func (x *index) score(words string) (matched []*document) {
	if words = strings.TrimSpace(words); words == "" {
		return slices.Collect(maps.Values(x.byName))
	}
	all, asked := float64(len(x.byName)), terms(words)
	// In order, so that every server adds up to the same last digit.
	for _, term := range slices.Sorted(maps.Keys(asked)) {
		holders := float64(len(x.postings[term]))
		weight := float64(asked[term]) * math.Log(1+(all-holders+0.5)/(holders+0.5))
		for _, p := range x.postings[term] {
			if p.score == 0 {
				matched = append(matched, p.document)
			}
			count, relativeLength := float64(p.count), float64(p.length)*all/float64(x.length)
			p.score += weight * count * (saturation + 1) / (count + saturation*(1-lengthWeight+lengthWeight*relativeLength))
		}
	}
	return x.favourNamed(matched, words)
}

// favourNamed puts the tool with exactly that name first, even if its name is a stop word.
func (x *index) favourNamed(matched []*document, name string) []*document {
	named := x.byName[name]
	if named == nil {
		return matched
	}
	if named.score == 0 {
		matched = append(matched, named)
	}
	named.score = 1 + slices.MaxFunc(matched, func(a, b *document) int { return cmp.Compare(a.score, b.score) }).score
	return matched
}
