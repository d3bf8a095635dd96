package contracts

import (
	"regexp"
	"sync"
)

// matcher compiles a pattern at its first use. Counted repeats take long enough to slow the start of every command.
func matcher(pattern string) func(text string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(text string) bool { return compiled().MatchString(text) }
}
