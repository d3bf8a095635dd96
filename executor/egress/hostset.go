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

// hostSet keeps the first contracts.MaxHosts different hosts that it is given.
type hostSet struct {
	mu    sync.Mutex
	hosts []string
}

// add takes any text, since what a tool asks for need not be a host at all.
func (s *hostSet) add(host string) {
	host = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return unicode.ToLower(r)
	}, host)
	host = strings.Clone(strings.ToValidUTF8(host[:min(len(host), maxEntryBytes)], ""))
	s.mu.Lock()
	defer s.mu.Unlock()
	if at, known := slices.BinarySearch(s.hosts, host); !known && host != "" && len(s.hosts) < contracts.MaxHosts {
		s.hosts = slices.Insert(s.hosts, at, host)
	}
}

// sorted is never nil, so that a receipt shows [] for no hosts.
func (s *hostSet) sorted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string{}, s.hosts...)
}
