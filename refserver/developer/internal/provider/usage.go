package provider

import "math"

// TotalTokens adds up a reply's counts. It is nil if they cannot be true: no
// call is free, and some servers fill in 0 or -1 for what they did not count.
func TotalTokens(counts ...int64) *int64 {
	var total int64
	for _, count := range counts {
		if count < 0 || count > math.MaxInt64-total {
			return nil
		}
		total += count
	}
	if total == 0 {
		return nil
	}
	return &total
}
