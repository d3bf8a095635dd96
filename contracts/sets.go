package contracts

import "slices"

// Union returns the names in any of the lists, sorted and each once, which is the form that is stored and digested.
func Union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
