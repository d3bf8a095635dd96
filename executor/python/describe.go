package python

import (
	"context"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/toolrequest"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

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
		OutputBytes: toolrequest.MaxDescriptionBytes, Environment: map[string]string{}, LoadOnly: r.LoadOnly,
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
	result, err := load(program, toolrequest.MaxDescriptionBytes)
	if err != nil {
		return described, err
	}
	if result.Error != nil {
		return described, toolrequest.Refusal(r.Tool, file, result.Error, lacksVariable(result.Error))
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

func lacksVariable(fault *contracts.Failure) bool {
	return slices.Contains(fault.Exception, "KeyError") && strings.Contains(fault.Traceback, "environ[")
}
