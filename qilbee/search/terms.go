package search

import (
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
	prose = analyzer()
	// A name is also taken apart, so that getWeather and sha256 are found by their parts.
	parts = analyzer(camelcase.NewCamelCaseFilter())
)

func analyzer(first ...analysis.TokenFilter) analysis.Analyzer {
	common := analysis.NewTokenMap()
	_ = common.LoadBytes(en.EnglishStopWords) // reading from memory cannot fail
	return &analysis.DefaultAnalyzer{Tokenizer: unicode.NewUnicodeTokenizer(), TokenFilters: append(first,
		unicodenorm.MustNewUnicodeNormalizeFilter(unicodenorm.NFKC), en.NewPossessiveFilter(), lowercase.NewLowerCaseFilter(),
		stop.NewStopTokensFilter(common), en.NewEnglishStemmerFilter(),
	)}
}

// terms counts the stems in a text.
func terms(by analysis.Analyzer, text string) map[string]int {
	counts := map[string]int{}
	for _, token := range by.Analyze([]byte(strings.ReplaceAll(text, "_", " "))) {
		counts[string(token.Term)]++
	}
	return counts
}
