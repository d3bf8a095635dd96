package search

import (
	"regexp"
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

	wholeWords, wordParts = analyzer(), analyzer(camelcase.NewCamelCaseFilter())
)

func analyzer(split ...analysis.TokenFilter) analysis.Analyzer {
	common := analysis.NewTokenMap()
	_ = common.LoadBytes(en.EnglishStopWords) // reading from memory cannot fail
	filters := append(
		[]analysis.TokenFilter{unicodenorm.MustNewUnicodeNormalizeFilter(unicodenorm.NFKC), en.NewPossessiveFilter()},
		split...)
	return &analysis.DefaultAnalyzer{
		Tokenizer: unicode.NewUnicodeTokenizer(),
		TokenFilters: append(
			filters, lowercase.NewLowerCaseFilter(), stop.NewStopTokensFilter(common), en.NewEnglishStemmerFilter(),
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
