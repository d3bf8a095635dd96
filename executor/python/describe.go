package python

import (
	"context"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

const maxDescriptionBytes = 4 * contracts.MaxSourceBytes

// Describe locks a source's packages, imports it, and finds its function, schemas and doctests.
func (p *Python) Describe(
	ctx context.Context, r executor.DescribeRequest, load sandbox.Loader,
) (executor.Description, error) {
	described, err := p.declarations(ctx, r)
	if err != nil {
		return described, err
	}
	t := task{entry: "qilbee_describe", source: r.Source, modules: r.Modules}
	t.lock, t.profile, t.local = described.Packages.Lock, r.Profile, r.Local
	file := fileName(r.Tool, r.File)
	t.request = request{
		Tool: r.Tool, File: file, Function: r.Function, Calls: described.Calls, ListTools: r.ListTools,
		OutputBytes: maxDescriptionBytes, Environment: map[string]string{}, LoadOnly: r.LoadOnly,
	}
	for _, name := range described.Secrets {
		t.request.Environment[name] = contracts.WithheldSecret
	}
	t.digest = t.digestSources(r.Tenant)
	program, release, err := p.program(ctx, t)
	if err != nil {
		return described, err
	}
	defer release()
	result, err := load(program, maxDescriptionBytes)
	if err != nil {
		return described, err
	}
	if result.Error != nil {
		return described, refusal(r.Tool, file, result.Error)
	}
	// The source can write this reply itself, so it has no say in the rest of the description.
	var found struct {
		contracts.Signature
		Examples []contracts.Case       `json:"examples"`
		Tools    []contracts.SourceTool `json:"tools"`
	}
	if err := strictjson.Unmarshal(result.Output, &found); err != nil {
		return described, contracts.InvalidSource.Errorf("%s cannot be described: %v", file, err)
	}
	described.Signature, described.Examples, described.Tools = found.Signature, found.Examples, found.Tools
	return described, nil
}

// refusal tells an author why the harness could not describe their source.
func refusal(tool, file string, fault *contracts.Failure) error {
	switch {
	case fault.Code == contracts.FailOutputLimit:
		limit := contracts.FormatBytes(contracts.MaxSchemaBytes)
		return contracts.LimitExceeded.Errorf("the schemas of %s are over the limit of %s each", tool, limit)
	case fault.Traceback == "":
		return contracts.InvalidSource.Errorf("%s cannot be loaded: %s", file, fault.Message)
	}
	advice := ""
	if slices.Contains(fault.Exception, "KeyError") && strings.Contains(fault.Traceback, "environ[") {
		advice = "A tool gets a variable of its own only as a secret: name one with --secret NAME."
	}
	return contracts.InvalidSource.Errorf("%s cannot be imported:\n%s%s", file, fault.Traceback, advice)
}
