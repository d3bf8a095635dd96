package search

import (
	"regexp"
	"slices"
	"strings"

	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"github.com/blevesearch/bleve/v2/analysis/token/camelcase"
	"github.com/blevesearch/bleve/v2/analysis/token/lowercase"
	"github.com/blevesearch/bleve/v2/analysis/token/stop"
	"github.com/blevesearch/bleve/v2/analysis/token/unicodenorm"
	"github.com/blevesearch/bleve/v2/analysis/tokenizer/unicode"
)

var (
	// Unicode's rules would keep postal_code and example.com as one word each.
	joiners  = strings.NewReplacer("_", " ", ".", " ", ":", " ")
	compound = regexp.MustCompile(`[\pL\d]*(?:\p{Ll}\p{Lu}|\p{Lu}{2}\p{Ll}{2}|\pL\d|\d\pL)[\pL\d]*`)

	// wordStart is where a word starts inside a name like getHTTPStatus.
	wordStart = regexp.MustCompile(`(\p{Ll})(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll}{2})`)

	wholeWords = analyzer(nil, en.NewEnglishStemmerFilter())
	wordParts  = analyzer([]analysis.TokenFilter{camelcase.NewCamelCaseFilter()}, en.NewEnglishStemmerFilter())
	unstemmed  = analyzer(nil)
)

const (
	// startMark makes a term of the start of a name's word. No stem has it.
	startMark     = "*"
	shortestStart = 3
)

func analyzer(split []analysis.TokenFilter, stem ...analysis.TokenFilter) analysis.Analyzer {
	common := analysis.NewTokenMap()
	_ = common.LoadBytes(en.EnglishStopWords) // reading from memory cannot fail
	return &analysis.DefaultAnalyzer{
		Tokenizer: unicode.NewUnicodeTokenizer(),
		TokenFilters: slices.Concat(
			[]analysis.TokenFilter{
				unicodenorm.MustNewUnicodeNormalizeFilter(unicodenorm.NFKC),
				en.NewPossessiveFilter(),
			},
			split,
			[]analysis.TokenFilter{lowercase.NewLowerCaseFilter(), stop.NewStopTokensFilter(common)},
			stem,
		),
	}
}

// terms counts the stems in a tool's text or a query. A word like getWeather counts both whole and as its parts.
func terms(text string) map[string]int {
	text = joiners.Replace(text)
	counts := count(wholeWords, text)
	for part, times := range count(wordParts, strings.Join(compound.FindAllString(text, -1), " ")) {
		counts[part] += times
	}
	return counts
}

func count(by analysis.Analyzer, text string) map[string]int {
	counts := map[string]int{}
	for _, token := range by.Analyze([]byte(text)) {
		counts[string(token.Term)]++
	}
	return counts
}

// queryTerms also takes each word as the start of a name.
func queryTerms(words string) map[string]int {
	counts := terms(words)
	for word, times := range count(unstemmed, joiners.Replace(words)) {
		counts[word+startMark] = times
	}
	return counts
}

// nameStarts has a term for each start of each word of a name. It counts for the share of the word that it covers.
func nameStarts(name string) map[string]float64 {
	shares := map[string]float64{}
	for word := range count(unstemmed, joiners.Replace(name)+" "+spaced(name)) {
		for end := shortestStart; end < len(word); end++ { // names are ASCII
			term := word[:end] + startMark
			shares[term] = max(shares[term], float64(end)/float64(len(word)))
		}
	}
	return shares
}

// spaced writes names like get_weather and getWeather as separate words.
func spaced(names string) string {
	return wordStart.ReplaceAllString(joiners.Replace(names), "$1$3 $2$4")
}
