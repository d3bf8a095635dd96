package artifact

import (
	"slices"

	"github.com/qilbee-tools/platform/contracts"
)

// The parts of a signature that a push may give in place of the source's.
const (
	partDescription  = "description"
	partInputSchema  = "input_schema"
	partOutputSchema = "output_schema"
)

func givenParts(push contracts.PushRequest) (parts []string) {
	if push.Description != "" {
		parts = append(parts, partDescription)
	}
	if push.InputSchema != nil {
		parts = append(parts, partInputSchema)
	}
	if push.OutputSchema != nil {
		parts = append(parts, partOutputSchema)
	}
	return parts
}

// InheritSignature adds to a push the parts of its parent's signature that were not in the parent's source.
func InheritSignature(push contracts.PushRequest, parent contracts.Artifact) contracts.PushRequest {
	push.Parent = parent.Digest
	if slices.Contains(parent.Given, partDescription) {
		push.Description = parent.Description
	}
	if slices.Contains(parent.Given, partInputSchema) {
		push.InputSchema = parent.InputSchema
	}
	if slices.Contains(parent.Given, partOutputSchema) {
		push.OutputSchema = parent.OutputSchema
	}
	return push
}
