// Package seeded fixes the seed of a test program's property tests. Import it
// for its effect; -rapid.seed on the command line still explores another.
package seeded

import (
	"errors"
	"flag"

	_ "pgregory.net/rapid" // defines the flags
)

func init() {
	if err := errors.Join(flag.Set("rapid.seed", "20261231"), flag.Set("rapid.checks", "300")); err != nil {
		panic(err)
	}
}
