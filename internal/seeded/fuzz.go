package seeded

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Fuzz runs a fuzz target. Under -fuzz that is Go's own fuzzing, which has no seed. An ordinary run checks
// the seeds and a number of mutations of them, which are the same each time unless -rapid.seed is given.
func Fuzz(f *testing.F, mutations int, seeds []string, check func(t testing.TB, input string)) {
	f.Helper()
	for _, seed := range seeds {
		f.Add(seed)
	}
	if flag.Lookup("test.fuzz").Value.String() == "" {
		m := newMutator(seeds)
		for i := 0; i < mutations && !f.Failed(); i++ {
			try(f, m.next(), check)
		}
	}
	if !f.Failed() {
		f.Fuzz(func(t *testing.T, input string) { try(t, input, check) })
	}
}

// try shows the input of a check that fails or panics, in the form of a seed.
func try(t testing.TB, input string, check func(testing.TB, string)) {
	returned := false
	defer func() {
		if !returned || t.Failed() {
			t.Logf("the input was %q", input)
		}
	}()
	check(t, input)
	returned = true
}

var (
	word = regexp.MustCompile(`(?s)\w+|.`)
	// awkward are texts that parsers often get wrong.
	awkward = []string{
		"\x00", "\x1b", "\x7f", "\xff", "\xc3", "\r", "\n", "\t", " ", `\`, `"`, "'", "%", "-", "0",
		"é", "\u2028", "\ufeff", "😀", "9223372036854775808",
	}
)

// mutator edits whole words, so that many of its results get past a parser's first checks.
type mutator struct {
	*rand.Rand
	seeds [][]string
}

func newMutator(seeds []string) mutator {
	seed, _ := strconv.ParseUint(flag.Lookup("rapid.seed").Value.String(), 10, 64)
	m := mutator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for _, text := range seeds {
		m.seeds = append(m.seeds, word.FindAllString(text, -1))
	}
	return m
}

func (m mutator) next() string {
	words := m.seed()
	for more := true; more; more = m.IntN(3) == 0 {
		start, end := m.span(words)
		words = slices.Concat(words[:start], m.replacement(words[start:end]), words[end:])
	}
	text := []byte(strings.Join(words, ""))
	switch kind := m.IntN(16); {
	case kind == 0:
		text = text[:m.IntN(len(text)+1)]
	case kind == 1 && len(text) > 0:
		text[m.IntN(len(text))] ^= 1 << m.IntN(8)
	}
	return string(text)
}

func (m mutator) seed() []string { return m.seeds[m.IntN(len(m.seeds))] }

// span is mostly short, and may be empty.
func (m mutator) span(words []string) (start, end int) {
	start = m.IntN(len(words) + 1)
	return start, min(len(words), start+m.IntN(2<<m.IntN(4)))
}

func (m mutator) replacement(old []string) []string {
	switch m.IntN(5) {
	case 0:
		return nil
	case 1:
		return slices.Repeat(old, 2)
	case 2:
		return append([]string{awkward[m.IntN(len(awkward))]}, old...)
	}
	other := m.seed()
	start, end := m.span(other)
	return other[start:end]
}
