package packages

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

//go:embed wellknown.txt
var wellKnown string

var (
	plainName  = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`)
	separators = regexp.MustCompile(`[-_.]+`)
)

// lockName is a package's name as a lock spells it.
func lockName(name string) string { return separators.ReplaceAllString(strings.ToLower(name), "-") }

func (c *Config) preloadList() (map[string]bool, error) {
	list := map[string]bool{}
	for _, name := range c.Preload {
		if name = strings.TrimSpace(name); !plainName.MatchString(name) {
			return nil, fmt.Errorf("%q cannot be preloaded: give a package's name, with no version or extras", name)
		}
		list[lockName(name)] = true
	}
	if c.NoDefaultPreload {
		return list, nil
	}
	for line := range strings.Lines(wellKnown) {
		names, _, _ := strings.Cut(line, "#")
		for name := range strings.FieldsSeq(names) {
			list[name] = true
		}
	}
	return list, nil
}

// Split returns the lines of a lock whose packages may be preloaded, by the configuration or by more, and the others.
func (s *Store) Split(lock string, more []string) (listed, others string) {
	var first, second strings.Builder
	for line := range strings.Lines(lock) {
		if name, _, _ := strings.Cut(line, "=="); s.preload[name] || slices.Contains(more, name) {
			first.WriteString(line)
		} else {
			second.WriteString(line)
		}
	}
	return first.String(), second.String()
}
