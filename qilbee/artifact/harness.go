package artifact

import "github.com/qilbee-tools/platform/contracts"

// firstHarness knows only one function in one file. Its executors would ignore or misread a request for more.
const firstHarness = "python.v1"

// CheckHarness refuses a draft of a tool that its profile's harness could not load, or list the tools of.
func CheckHarness(d Draft, tool, function string, listsTools bool) error {
	var feature string
	switch {
	case d.Profile.Spec.Runtime.Harness != firstHarness:
		return nil
	case listsTools:
		feature = "list a file's tools"
	case function == contracts.CommandFunction:
		feature = "run a command"
	case len(d.Push.Modules) > 0:
		feature = "load modules"
	case len(d.Push.Files) > 0:
		feature = "give a tool data files"
	case d.Push.File != "":
		feature = "keep a file's name"
	default:
		return nil
	}
	return contracts.ReferenceMismatch.Errorf(
		"the profile of %s has the harness %s, which cannot %s: an operator must upgrade the executors, "+
			"and move the profile to their runtime with qilbee profile move", tool, firstHarness, feature,
	)
}
