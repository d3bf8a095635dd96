package failures

import (
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// Classify returns the kind, code, exception and place of one failure of a revision.
// None of them has text from the call's input.
func Classify(code contracts.Manifest, failure contracts.Failure) contracts.FailureGroup {
	group := contracts.FailureGroup{Kind: kindOf(failure.Code), Code: failure.Code}
	if !hasPlace(failure.Code) {
		return group
	}
	found := language.Of(code.Runtime).Diagnose(artifact.Files(code), failure)
	group.Exception, group.Place = found.Exception, found.Place
	if failure.Code == contracts.FailException {
		group.Kind = found.Kind
	}
	return group
}

// lacksChild reports whether a call ended because a child that it declares could not be called, as when that is
// revoked. A refusal of the input that it gave, or of too many calls, is still its own fault.
func lacksChild(r contracts.Receipt, group contracts.FailureGroup) bool {
	if group.Kind != contracts.FailureBug || group.Exception != "CallError" {
		return false
	}
	text := r.Error.Message + r.Error.Traceback
	return slices.ContainsFunc(r.RefusedChildren, func(child contracts.ChildRefusal) bool {
		code := contracts.Code(child.Error.Code)
		return code != contracts.InvalidInput && code != contracts.LimitExceeded &&
			strings.Contains(text, "child "+child.Tool+" "+string(contracts.StateNotStarted))
	})
}

// hasPlace reports whether a failure with this code may have a traceback.
func hasPlace(code contracts.FailureCode) bool {
	return code == contracts.FailException || code == contracts.FailMemoryLimit
}

// kindOf is as much as a failure's code says.
func kindOf(code contracts.FailureCode) contracts.FailureKind {
	switch {
	case code == contracts.FailException || code == "":
		return contracts.FailureUnknown
	case code == contracts.FailInvalidInput:
		return contracts.FailureCaller
	case code == contracts.FailChildUnfinished:
		return contracts.FailureChild
	case code.Outside():
		return contracts.FailurePlatform
	}
	return contracts.FailureBug
}
