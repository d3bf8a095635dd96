package usage

import (
	"cmp"
	"path"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/storage"
)

// maxStride is the furthest apart that two calls of one span are, in entries. It trades the index's size for reads.
const maxStride = 8

// posting says where in one block the calls of one term are.
type posting []group

// group is the calls of one class.
type group struct {
	class
	Spans []span `json:"spans"`
}

// class is what a filter may ask of a call beyond its term.
type class struct {
	// Tool is set only under a caller's term.
	Tool  string          `json:"tool,omitzero"`
	State contracts.State `json:"state"`
	Live  bool            `json:"live,omitzero"`
}

// span is a range of positions, with both ends. Other calls may be among its own.
type span struct {
	// First is empty in a span of one entry.
	First string `json:"first,omitzero"`
	Last  string `json:"last"`
	// Width is how many entries First is before Last, which tells a reader how many to ask for.
	Width int `json:"width,omitzero"`
}

func (s span) first() string { return cmp.Or(s.First, s.Last) }

// termOf starts the IDs of the postings that answer a filter. Most calls succeed, so that state has no terms of its own.
func termOf(f contracts.CallFilter) string {
	state := "any"
	if f.State != "" && f.State != contracts.StateSucceeded {
		state = string(f.State)
	}
	switch {
	case f.Caller != "": // which may have any character
		return state + "/caller/" + digest.Bytes([]byte(f.Caller)).Hex()[:16] + "/"
	case f.Tool != "":
		return state + "/tool/" + f.Tool + "/"
	}
	return state + "/all/"
}

// termsOf gives each term of a call, with its class there.
func termsOf(call contracts.CallSummary) map[string]class {
	terms, live := map[string]class{}, call.OfRelease()
	for _, state := range []contracts.State{"", call.State} {
		terms[termOf(contracts.CallFilter{State: state})] = class{"", call.State, live}
		terms[termOf(contracts.CallFilter{State: state, Tool: call.Tool})] = class{"", call.State, live}
		terms[termOf(contracts.CallFilter{State: state, Caller: call.Caller})] = class{call.Tool, call.State, live}
	}
	return terms
}

// postingsOf indexes a block, by term.
func postingsOf(block []storage.Salvaged[feed.Entry]) map[string]posting {
	type key struct {
		term string
		class
	}
	type place struct{ group, entry int }
	index, latest := map[string]posting{}, map[key]place{}
	for i, row := range block {
		if row.Value.Call == nil {
			continue
		}
		position := path.Base(row.Key.ID)
		for term, c := range termsOf(*row.Value.Call) {
			at, seen := latest[key{term, c}]
			if !seen {
				at.group, index[term] = len(index[term]), append(index[term], group{class: c})
			}
			if g := &index[term][at.group]; seen && i-at.entry <= maxStride {
				open := &g.Spans[len(g.Spans)-1]
				*open = span{open.first(), position, open.Width + i - at.entry}
			} else {
				g.Spans = append(g.Spans, span{Last: position})
			}
			latest[key{term, c}] = place{at.group, i}
		}
	}
	return index
}

// spansFor gives the spans that hold the calls which match a filter, by their last positions, newest first.
func (p posting) spansFor(f contracts.CallFilter) (spans []span) {
	for _, g := range p {
		ofTool := f.Tool == "" || g.Tool == "" || f.Tool == g.Tool
		if ofTool && cmp.Or(f.State, g.State) == g.State && (g.Live || !f.Released) {
			spans = append(spans, g.Spans...)
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(b.Last, a.Last) })
	return spans
}
