// Package toolrequest has what every language does in asking its harness to describe or to call a tool.
package toolrequest

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

// MaxDescriptionBytes bounds a harness's description of a source.
const MaxDescriptionBytes = 4 * contracts.MaxSourceBytes

// SplitEnvironment parts the variables that are a call's alone, and go with its request,
// from those that a sandbox which is made ahead of it may have.
func SplitEnvironment(call executor.Call) (own, shared map[string]string) {
	own, shared = map[string]string{}, map[string]string{}
	for name, value := range call.Environment {
		_, secret := call.Secrets[name]
		if secret || value == contracts.SecretPlaceholder(name) || name == executor.InvocationIDVariable {
			own[name] = value
		} else {
			shared[name] = value
		}
	}
	return own, shared
}

// InputFile is a file that the input names, and its path in the sandbox.
type InputFile struct {
	contracts.File
	Path string `json:"path"`
}

// PlaceFiles is sandbox.Place, with what a harness is told of the inputs and of the data files.
func PlaceFiles(local executor.LocalFiles) (placed sandbox.HostFiles, inputs []InputFile, data []string) {
	placed, paths := sandbox.Place(local)
	for i, file := range local.Inputs {
		inputs = append(inputs, InputFile{file.File, paths[i]})
	}
	for _, file := range local.Data {
		data = append(data, file.Name)
	}
	return placed, inputs, data
}

// Declared starts a description with the calls and secrets that a source declares, and the request's secrets.
func Declared(r executor.DescribeRequest, calls, secrets []string) (executor.Description, error) {
	described := executor.Description{Calls: contracts.Union(calls), Secrets: contracts.Union(secrets, r.Secrets)}
	for _, name := range described.Secrets {
		if err := contracts.CheckSecretName(name); err != nil {
			return described, contracts.InvalidSource.Errorf("%v", err)
		}
	}
	return described, nil
}

// Refusal tells an author why a harness could not describe their source.
// lacksVariable is whether the fault looks like the want of an environment variable.
func Refusal(tool, file string, fault *contracts.Failure, lacksVariable bool) error {
	switch {
	case fault.Code == contracts.FailOutputLimit:
		limit := contracts.FormatBytes(contracts.MaxSchemaBytes)
		return contracts.LimitExceeded.Errorf("the schemas of %s are over the limit of %s each", tool, limit)
	case fault.Traceback == "":
		return contracts.InvalidSource.Errorf("%s cannot be loaded: %s", file, fault.Message)
	}
	advice := ""
	if lacksVariable {
		advice = "A tool gets a variable of its own only as a secret: name one with --secret NAME."
	}
	return contracts.InvalidSource.Errorf("%s cannot be imported:\n%s%s", file, fault.Traceback, advice)
}
