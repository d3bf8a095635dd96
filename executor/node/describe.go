package node

import (
	"context"
	"encoding/json"
	"regexp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/internal/toolrequest"
	"github.com/qilbee-tools/platform/executor/node/compiler"
	"github.com/qilbee-tools/platform/executor/sandbox"
)

var needsKey = regexp.MustCompile(`(?i)api[ _-]?key|environment variable`)

// Describe locks a source's packages, compiles and loads it, and finds its function and schemas.
func (n *Node) Describe(
	ctx context.Context, r executor.DescribeRequest, load sandbox.Loader,
) (executor.Description, error) {
	file := fileName(r.Tool, r.File)
	if r.Function == contracts.CommandFunction {
		return executor.Description{}, contracts.InvalidSource.Errorf("%s cannot be a command: only Python can", file)
	}
	described, err := n.declarations(ctx, r)
	if err != nil {
		return described, err
	}
	t := describeTask(r, described)
	release, err := n.prepare(ctx, &t, load)
	if err != nil {
		return described, err
	}
	defer release()
	t.request.Bindings = t.compiled.Bindings
	program, err := n.program(t)
	if err != nil {
		return described, err
	}
	result, err := load(program, toolrequest.MaxDescriptionBytes)
	if err != nil {
		return described, err
	}
	if result.Error != nil {
		return described, toolrequest.Refusal(r.Tool, file, result.Error, needsKey.MatchString(result.Error.Message))
	}
	// The source can write this reply itself, so it has no say in the rest of the description.
	var found struct {
		contracts.Signature
		Tools []contracts.SourceTool `json:"tools"`
	}
	if err := strictjson.Unmarshal(result.Output, &found); err != nil {
		return described, contracts.InvalidSource.Errorf("%s cannot be described: %v", file, err)
	}
	if function := functionNamed(t.compiled, found.Function); function != nil && found.Framework == "" {
		found.InputSchema, found.OutputSchema = function.InputSchema, orAny(function.OutputSchema)
	}
	described.Signature, described.Tools = found.Signature, found.Tools
	return described, nil
}

func describeTask(r executor.DescribeRequest, declared executor.Description) task {
	t, file := task{profile: r.Profile, local: r.Local}, fileName(r.Tool, r.File)
	t.source = compiler.Request{
		Tenant: r.Tenant, Main: file, Sources: sources(file, r.Source, r.Modules), Lock: declared.Packages.Lock,
	}
	t.request = request{
		Job: "describe", Tool: r.Tool, Function: r.Function, ListTools: r.ListTools, LoadOnly: r.LoadOnly,
		OutputBytes: toolrequest.MaxDescriptionBytes, Environment: map[string]string{},
	}
	for _, name := range declared.Secrets {
		t.request.Environment[name] = contracts.WithheldSecret
	}
	return t
}

// orAny replaces a missing schema with the one that every value fits.
func orAny(schema json.RawMessage) json.RawMessage {
	if len(schema) == 0 || string(schema) == "null" {
		return json.RawMessage(`{}`)
	}
	return schema
}
