package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/qilbee-tools/platform/contracts/digest"
)

// respelt are the vectors in which RFC 8785 rewrites a number. Qilbee's digests
// keep numbers as written, so these must differ, and the rest must agree.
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
		if err := errors.Join(errInput, errOutput, errDigest); err != nil {
			return err
		}
		agrees := sum == digest.Bytes(canonical)
		if agrees == respelt[entry.Name()] {
			return fmt.Errorf("RFC 8785 vector %s: agreement is %v", entry.Name(), agrees)
		}
		if agrees {
			agreed++
		}
	}
	fmt.Printf("RFC 8785: %d of %d vectors agree; the rest respell a number\n", agreed, len(inputs))
	return nil
}
