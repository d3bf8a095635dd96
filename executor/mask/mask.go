// Package mask keeps a call's secrets out of its result. It guards against
// accidents: a tool that is granted a secret can always disguise it.
package mask

import (
	"maps"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
)

const (
	// textRun is how much of a secret is masked in free text, which may have been cut or re-indented.
	textRun = 8
	// nameRun is the same for hosts and exception names. Sharing a word with a secret
	// must not spoil them, but a long secret in one is cut too.
	nameRun = 64
	// textSlack leaves room for the note on logs that were cut already.
	textSlack = 1 << 10
)

// Secrets are those of one call. The zero value has none.
type Secrets struct {
	forms []form
}

// form is one way in which the named secret may be written.
type form struct {
	name, text string
	// whole is whether a piece of it is left alone.
	whole bool
}

// New takes the secrets' values by name.
func New(values map[string]string) Secrets {
	var s Secrets
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, text := range spellings(values[name]) {
			s.forms = append(s.forms, form{name: name, text: text})
		}
	}
	return s
}

// WithBound adds secrets that the tool does not have. They are masked only where they are whole:
// otherwise a tool could print guesses, and its author learn from the masks which piece comes next.
func (s Secrets) WithBound(values map[string]string) Secrets {
	all := slices.Clone(s.forms)
	for _, f := range New(values).forms {
		f.whole = true
		all = append(all, f)
	}
	return Secrets{forms: all}
}

// Raw leaves the bound ones out.
func (s Secrets) Raw() Secrets {
	return Secrets{forms: slices.DeleteFunc(slices.Clone(s.forms), func(f form) bool { return f.whole })}
}

// Result returns result with its texts masked, and failed if its output holds
// a secret. It changes nothing that result points to.
func (s Secrets) Result(result contracts.Result) contracts.Result {
	if len(s.forms) == 0 {
		return result
	}
	logs, cut := s.text(result.Logs)
	result.Logs, result.LogsTruncated = logs, result.LogsTruncated || cut
	if result.Hosts != nil {
		result.Hosts = &contracts.Traffic{
			Reached: s.hosts(result.Hosts.Reached),
			Refused: s.hosts(result.Hosts.Refused),
			Hints:   s.hosts(result.Hosts.Hints),
		}
	}
	if name, found := s.Within(result.Output); found {
		message := "the tool ran, but its output holds the secret " + name +
			" and was dropped; leave the secret out of what the tool returns"
		result.Output, result.Error = nil, &contracts.Failure{Code: contracts.FailSecretInOutput, Message: message}
	} else if result.Error != nil {
		failure := *result.Error
		failure.Message, _ = s.text(failure.Message)
		failure.Traceback, _ = s.text(failure.Traceback)
		failure.Exception = maskRuns(s.forms, nameRun, failure.Exception)
		result.Error = &failure
	}
	return result
}

// text masks free text and bounds it again, since a mask can be longer than what it hides.
func (s Secrets) text(text string) (masked string, cut bool) {
	masked = maskRuns(s.forms, textRun, []string{text})[0]
	if len(masked) <= contracts.MaxLogBytes+textSlack {
		return masked, false
	}
	return Cut(masked)
}

// Cut shortens a text that is over the limit on logs, and marks it.
func Cut(text string) (_ string, cut bool) {
	if len(text) <= contracts.MaxLogBytes {
		return text, false
	}
	kept := strings.ToValidUTF8(text[:contracts.MaxLogBytes], "")
	return kept + "\n[cut at the limit of " + contracts.FormatBytes(contracts.MaxLogBytes) + "]\n", true
}

func (s Secrets) hosts(hosts []string) []string {
	forms := slices.Clone(s.forms)
	for _, f := range s.forms {
		forms = append(forms, form{name: f.name, text: strings.ToLower(f.text), whole: f.whole})
	}
	masked := maskRuns(forms, nameRun, hosts)
	slices.Sort(masked)
	return slices.Compact(masked)
}
