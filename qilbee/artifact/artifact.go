// Package artifact decides what makes one immutable revision of a tool, and
// what names it. It is pure.
package artifact

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
)

// WithHosts is a profile that can also reach these hosts. It has no name of its own.
func WithHosts(profile contracts.Profile, hosts []string) (_ contracts.Profile, err error) {
	if profile.Spec.Hosts, err = contracts.CleanHosts(slices.Concat(profile.Spec.Hosts, hosts)); err == nil {
		profile.Digest, err = digest.Of(profile.Spec)
	}
	return profile, err
}

// Child is the current release of a tool that a draft calls.
type Child struct {
	Release contracts.Release
	Tree    contracts.Tree
}

// Draft is everything from which a revision is made.
type Draft struct {
	In   contracts.Namespace
	Tool contracts.Tool
	// Push has been through Clean.
	Push contracts.PushRequest
	// Options, if set, are recorded for the next revision to inherit.
	Options *contracts.PushOptions
	// These three are what an executor found in the source.
	Described contracts.Signature
	Packages  contracts.Packages
	Secrets   []string

	Children []Child
	Profile  contracts.Profile
	By       string
	Repairs  contracts.Repair
}

// New makes the artifact of a draft. Unless the push names a parent, it is the released
// revision or, before any release, the one pushed last.
func New(d Draft, now time.Time) (contracts.Artifact, error) {
	signature := contracts.Signature{
		Function:     d.Described.Function,
		Framework:    d.Described.Framework,
		Description:  cmp.Or(d.Push.Description, d.Described.Description),
		InputSchema:  givenOrDerived(d.Push.InputSchema, d.Described.InputSchema),
		OutputSchema: givenOrDerived(d.Push.OutputSchema, d.Described.OutputSchema),
	}
	if err := checkSignature(signature); err != nil {
		return contracts.Artifact{}, err
	}

	lineage := d.Push.Lineage
	if d.Tool.Release != nil {
		lineage.Parent = cmp.Or(lineage.Parent, d.Tool.Release.Artifact)
	}
	lineage.Parent = cmp.Or(lineage.Parent, d.Tool.Latest)

	manifest := contracts.Manifest{
		Namespace: d.In,
		Tool:      d.Tool.Name,
		Kind:      cmp.Or(d.Push.Kind, contracts.KindTool),
		Source:    d.Push.Source,
		File:      d.Push.File,
		Modules:   d.Push.Modules,
		Files:     d.Push.Files,
		Signature: signature,
		Packages:  d.Packages,
		Runtime:   d.Profile.Spec.Runtime,
		Profile:   d.Profile.Digest,
		Policy:    d.Tool.Policy,
		Lineage:   lineage,
		Repairs:   d.Repairs,
	}
	if err := d.addReach(&manifest); err != nil {
		return contracts.Artifact{}, err
	}
	sum, err := digest.Of(manifest)
	return contracts.Artifact{
		Digest: sum, Manifest: manifest, Given: givenParts(d.Push), Options: d.Options, PushedBy: d.By, PushedAt: now,
	}, err
}

func checkSignature(signature contracts.Signature) error {
	if _, err := schema.Compile("the input schema", signature.InputSchema); err != nil {
		return err
	}
	if _, err := schema.Compile("the output schema", signature.OutputSchema); err != nil {
		return err
	}
	return cmp.Or(
		contracts.CheckSize("the framework's name", len(signature.Framework), 64),
		contracts.CheckSize("the description", len(signature.Description), contracts.MaxTextBytes),
	)
}

// addReach adds all that the revision can reach, by itself and through its children.
func (d Draft) addReach(m *contracts.Manifest) error {
	m.Hosts, m.Secrets = d.Profile.Spec.Hosts, d.Secrets
	m.Tree = contracts.Tree{Network: len(m.Hosts) > 0, Secrets: len(m.Secrets) > 0}
	for _, child := range d.Children {
		pinned, below := child.Release, child.Tree
		if below.Depth >= contracts.MaxDepth {
			return contracts.LimitExceeded.Errorf("%s is already %d levels deep, which is the limit: "+
				"call its children directly", pinned.Tool, contracts.MaxDepth)
		}
		m.Components = append(m.Components, contracts.Component{
			Tool:       pinned.Tool,
			Release:    pinned.Number,
			Artifact:   pinned.Artifact,
			Privileged: below.Network || below.Secrets,
		})
		m.Tree = contracts.Tree{
			Depth:   max(m.Tree.Depth, below.Depth+1),
			Network: m.Tree.Network || below.Network,
			Secrets: m.Tree.Secrets || below.Secrets,
		}
	}
	return checkSecrets(m.Secrets)
}

// Content digests a revision without its history. A tool has one artifact for
// each content, so a push is safe to repeat after the release has moved, and
// repeating the push of a revoked artifact does not give it a new digest.
func Content(manifest contracts.Manifest) (digest.Digest, error) {
	return digest.Of(withoutHistory(manifest))
}

func withoutHistory(m contracts.Manifest) contracts.Manifest {
	m.Lineage, m.Repairs, m.Policy = contracts.Lineage{}, contracts.Repair{}, contracts.Policy{}
	return m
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
			return contracts.InvalidInput.Errorf(
				`the input must be a JSON object of keyword arguments, like {"name": "value"}`,
			)
		}
		if err := compiled.Validate("the input", input); err != nil {
			return err
		}
		return contracts.CheckFiles("the input", contracts.FindFiles(input), limits.Files())
	}, nil
}

func givenOrDerived(explicit, derived json.RawMessage) json.RawMessage {
	if explicit != nil {
		return explicit
	}
	return derived
}
