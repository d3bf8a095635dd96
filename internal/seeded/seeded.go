// Package seeded fixes the seed of a test program's property tests. Import it
// for its effect; -rapid.seed on the command line still explores another.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // defines the flags
)

func init() {
	if err := flag.Set("rapid.seed", "20261231"); err != nil {
		panic(err)
	}
}
