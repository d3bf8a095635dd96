package release

import (
	"reflect"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
)

// Pushes with different options can give the same artifact. A push's options advance with it: an evaluation
// takes those of the last push, and a publish those of the last evaluation. Only the published ones are inherited.

// Options returns an artifact's options at each step. They are its first push's until another restates them.
func Options(tool contracts.Tool, a contracts.Artifact) contracts.Restatement {
	if i := restatement(tool, a.Digest); i >= 0 {
		return tool.Restated[i]
	}
	return contracts.Restatement{Artifact: a.Digest, Pushed: a.Options, Evaluated: a.Options, Published: a.Options}
}

// NotePush records the options of a push, and reports whether that changed the tool.
func NotePush(tool *contracts.Tool, a contracts.Artifact, options contracts.PushOptions) bool {
	next := Options(*tool, a)
	next.Pushed = &options
	return restate(tool, a, next)
}

// NoteEvaluation is NotePush for a request to evaluate, even one that an earlier evaluation answers.
// A tool that has been evaluated is no longer a draft.
func NoteEvaluation(tool *contracts.Tool, a contracts.Artifact) bool {
	wasDraft := tool.Draft
	tool.Draft = false
	next := Options(*tool, a)
	next.Evaluated = next.Pushed
	return restate(tool, a, next) || wasDraft
}

// NotePublish is NotePush for a publish, even one of the current release.
func NotePublish(tool *contracts.Tool, code digest.Digest) bool {
	i := restatement(*tool, code)
	if i < 0 || reflect.DeepEqual(tool.Restated[i].Published, tool.Restated[i].Evaluated) {
		return false
	}
	tool.Restated = slices.Clone(tool.Restated)
	tool.Restated[i].Published = tool.Restated[i].Evaluated
	return true
}

// NoteMove gives an artifact's counterpart the options with which that artifact was published.
func NoteMove(tool *contracts.Tool, from, moved contracts.Artifact) {
	// A parent that still pins from moves it again, perhaps after moved was shipped with other options.
	if tool.Release != nil && tool.Release.Artifact == moved.Digest {
		return
	}
	options := Options(*tool, from).Published
	restate(
		tool, moved,
		contracts.Restatement{Artifact: moved.Digest, Pushed: options, Evaluated: options, Published: options},
	)
}

func restate(tool *contracts.Tool, a contracts.Artifact, next contracts.Restatement) bool {
	if reflect.DeepEqual(Options(*tool, a), next) {
		return false
	}
	tool.Restated = slices.DeleteFunc(
		slices.Clone(tool.Restated), func(r contracts.Restatement) bool { return r.Artifact == a.Digest },
	)
	tool.Restated = append(tool.Restated, next)
	return true
}

func restatement(tool contracts.Tool, code digest.Digest) int {
	return slices.IndexFunc(tool.Restated, func(r contracts.Restatement) bool { return r.Artifact == code })
}
