package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// respelt are the vectors in which RFC 8785 rewrites a number. A tool's digests keep
// numbers as written, so these must differ. The learning protocol's must agree on all.
var respelt = map[string]bool{"values.json": true, "structures.json": true}

func checkCanonicalJSON(dir string) error {
	inputs, err := os.ReadDir(filepath.Join(dir, "input"))
	if err != nil || len(inputs) == 0 {
		return errors.Join(fmt.Errorf("%s has no vectors", dir), err)
	}
	agreed := 0
	for _, entry := range inputs {
		input, errInput := os.ReadFile(filepath.Join(dir, "input", entry.Name()))
		canonical, errOutput := os.ReadFile(filepath.Join(dir, "output", entry.Name()))
		sum, errDigest := digest.JSON(input)
		plain, errPlain := digest.RFC8785(input)
		if err := errors.Join(errInput, errOutput, errDigest, errPlain); err != nil {
			return err
		}
		if plain != digest.Bytes(canonical) {
			return fmt.Errorf("RFC 8785 vector %s: the learning protocol's digest differs", entry.Name())
		}
		agrees := sum == digest.Bytes(canonical)
		if agrees == respelt[entry.Name()] {
			return fmt.Errorf("RFC 8785 vector %s: agreement is %v", entry.Name(), agrees)
		}
		if agrees {
			agreed++
		}
	}
	fmt.Printf(
		"RFC 8785: all %[2]d vectors agree for the learning protocol, and %[1]d for tools; the rest respell a number\n",
		agreed, len(inputs),
	)
	return nil
}
