package egress

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/qilbee-tools/platform/contracts"
)

// maxEntryBytes holds the longest name that DNS allows, and a port.
const maxEntryBytes = 260

// textSet keeps the first contracts.MaxHosts different texts that it is given.
type textSet struct {
	mu    sync.Mutex
	texts []string
}

func (s *textSet) add(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at, known := slices.BinarySearch(s.texts, text); !known && text != "" && len(s.texts) < contracts.MaxHosts {
		s.texts = slices.Insert(s.texts, at, text)
	}
}

// sorted is never nil, so that a receipt shows [] for no hosts.
func (s *textSet) sorted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string{}, s.texts...)
}

type hostSet struct{ textSet }

// add takes any text, since what a tool asks for need not be a host at all.
func (s *hostSet) add(host string) { s.textSet.add(printable(host)) }

// printable makes what a tool gave as a host fit to be shown.
func printable(host string) string {
	host = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return unicode.ToLower(r)
	}, host)
	return strings.Clone(strings.ToValidUTF8(host[:min(len(host), maxEntryBytes)], ""))
}
