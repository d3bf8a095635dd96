// Package seeded makes tests that draw random input repeatable. Importing it fixes the seed of
// property tests; -rapid.seed on the command line still explores another.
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
