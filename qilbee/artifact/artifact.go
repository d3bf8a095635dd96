// Package artifact decides what makes one immutable revision of a tool, and
// what names it. It is pure.
package artifact

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
)

// Clean checks a push as far as can be done without running it, and returns it
// with its source as Python reads it, so that the editor which saved a file has
// no say in its digest.
func Clean(push contracts.PushRequest) (contracts.PushRequest, error) {
	push.Source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(push.Source, "\ufeff"))
	err := cmp.Or(
		contracts.CheckSize("the source", len(push.Source), contracts.MaxSourceBytes),
		contracts.CheckSize("the function's name", len(push.Function), 256),
	)
	switch {
	case err != nil:
		return push, err
	case push.Parent != "" && !push.Parent.Valid():
		return push, contracts.InvalidRequest.Errorf("the parent %.80q is not a digest", push.Parent)
	case push.Request != "":
		return push, contracts.CheckReference(push.Request)
	}
	return push, nil
}

// Draft is everything from which a revision is made.
type Draft struct {
	In   contracts.Namespace
	Tool contracts.Tool
	// Push has been through Clean.
	Push contracts.PushRequest
	// Described is what an executor found in the source.
	Described contracts.Signature
	Profile   contracts.Profile
	By        string
}

// New seals a draft. Unless the push names a parent, it is the released
// revision or, before any release, the one pushed last.
func New(d Draft, now time.Time) (contracts.Artifact, error) {
	signature := contracts.Signature{
		Function:     d.Described.Function,
		Description:  cmp.Or(d.Push.Description, d.Described.Description),
		InputSchema:  given(d.Push.InputSchema, d.Described.InputSchema),
		OutputSchema: given(d.Push.OutputSchema, d.Described.OutputSchema),
	}
	_, errInput := schema.Compile("the input schema", signature.InputSchema)
	_, errOutput := schema.Compile("the output schema", signature.OutputSchema)
	errText := contracts.CheckSize("the description", len(signature.Description), contracts.MaxTextBytes)
	if err := cmp.Or(errInput, errOutput, errText); err != nil {
		return contracts.Artifact{}, err
	}

	lineage := d.Push.Lineage
	if d.Tool.Release != nil {
		lineage.Parent = cmp.Or(lineage.Parent, d.Tool.Release.Artifact)
	}
	lineage.Parent = cmp.Or(lineage.Parent, d.Tool.Latest)

	manifest := contracts.Manifest{
		Namespace: d.In, Tool: d.Tool.Name, Kind: contracts.KindTool, Source: d.Push.Source, Signature: signature,
		Runtime: d.Profile.Spec.Runtime, Profile: d.Profile.Digest, Policy: d.Tool.Policy, Lineage: lineage,
	}
	sum, err := digest.Of(manifest)
	return contracts.Artifact{Digest: sum, Manifest: manifest, PushedBy: d.By, PushedAt: now}, err
}

// Content digests a revision without its history. A tool has one artifact for
// each content, so a push is safe to repeat after the release has moved, and
// repeating the push of a revoked artifact does not give it a clean name.
func Content(manifest contracts.Manifest) (digest.Digest, error) {
	manifest.Lineage, manifest.Policy = contracts.Lineage{}, contracts.Policy{}
	return digest.Of(manifest)
}

// InputCheck returns a function that refuses any input which the artifact must not be given.
func InputCheck(manifest contracts.Manifest, limits contracts.Limits) (func(input json.RawMessage) error, error) {
	compiled, err := schema.Compile("the input schema", manifest.InputSchema)
	if err != nil {
		return nil, err
	}
	return func(input json.RawMessage) error {
		if err := contracts.CheckSize("the input", len(input), limits.InputBytes); err != nil {
			return err
		}
		if !contracts.IsObject(input) {
			return contracts.InvalidInput.Errorf(`the input must be a JSON object of keyword arguments, like {"name": "value"}`)
		}
		return compiled.Validate("the input", input)
	}, nil
}

func given(explicit, derived json.RawMessage) json.RawMessage {
	if explicit != nil {
		return explicit
	}
	return derived
}
