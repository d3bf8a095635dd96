package contracts

import "fmt"

// Limits that no profile changes.
const (
	MaxSourceBytes = 256 << 10
	MaxSchemaBytes = 64 << 10
	MaxLogBytes    = 64 << 10
	MaxTextBytes   = 16 << 10 // a description or a reason
	MaxSuiteCases  = 10_000
	MaxSuiteBytes  = 32 << 20
	MaxNesting     = 128
	// MaxNumberLength keeps exact arithmetic on a JSON number cheap.
	MaxNumberLength = 20_000
	// MaxPayloadBytes is the most that a profile may allow an input or an output.
	MaxPayloadBytes = 16 << 20
)

// CheckSize refuses something larger than its limit, naming both.
func CheckSize(what string, size, limit int) error {
	if size > limit {
		return LimitExceeded.Errorf("%s is %d bytes, over the limit of %s", what, size, FormatBytes(int64(limit)))
	}
	return nil
}

// FormatBytes writes a limit in the largest unit that keeps it exact.
func FormatBytes(n int64) string {
	switch {
	case n >= 1<<30 && n%(1<<30) == 0:
		return fmt.Sprintf("%d GiB", n>>30)
	case n >= 1<<20 && n%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", n>>20)
	case n >= 1<<10 && n%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d bytes", n)
}
