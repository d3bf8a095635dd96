package main

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/qilbee-tools/platform/qilbee/learning"
)

// fixtureModel is a deterministic fixture, and the function to replace with a
// real model. Its arguments are all that one may see. It commits at once, unless
// a procedure has the word "inspect": then it looks first, and prepares if it must.
func fixtureModel(task json.RawMessage, procedure *string, feedback []learning.Feedback) learning.Choice {
	const bytesPerToken = 4
	var instructions string
	if procedure != nil {
		instructions = strings.ToLower(*procedure)
	}
	action := learning.Commit
	switch {
	case len(feedback) == 0 && strings.Contains(instructions, "inspect"):
		action = learning.Inspect
	case len(feedback) == 1 && bytes.Contains(feedback[0].Reply, []byte(`"required"`)):
		action = learning.Prepare
	}
	return learning.Choice{
		Action:       &action,
		InputTokens:  uint64(len(task)+len(instructions)) / bytesPerToken,
		OutputTokens: 1,
	}
}
