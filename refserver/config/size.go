package config

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// Size is written like "50GiB", and every unit is a power of 1024. As with Duration, a bare number is refused.
type Size struct{ Bytes int64 }

var sizePattern = regexp.MustCompile(`^([1-9]\d{0,5}) ?([KMGT])(?:I?B)?$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	found := sizePattern.FindStringSubmatch(strings.ToUpper(string(text)))
	if found == nil {
		return errors.New(`give a size like "500MiB" or "20GiB"`)
	}
	count, err := strconv.ParseInt(found[1], 10, 64)
	s.Bytes = count << (10 * (1 + strings.Index("KMGT", found[2])))
	return err
}
