package python

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/packages"
)

// Describe locks a source's packages, imports it, and finds its function, schemas and doctests.
func (p *Python) Describe(ctx context.Context, r executor.DescribeRequest) (executor.Description, error) {
	described, err := p.declarations(ctx, r)
	if err != nil {
		return described, err
	}
	j := newJob(
		r.Tenant,
		"qilbee_describe",
		r.Profile,
		request{
			Tool:        r.Tool,
			Source:      r.Source,
			Function:    r.Function,
			Calls:       described.Calls,
			OutputBytes: 4 * contracts.MaxSourceBytes,
		},
	)
	for _, name := range described.Secrets {
		j.request.Environment[name] = contracts.WithheldSecret
	}
	e, err := p.run(ctx, j, described.Packages.Lock)
	switch fault := e.Result.Error; {
	case err != nil || e.Stopped || e.Lost:
		return described, cmp.Or(err, ctx.Err(), errors.New("the sandbox was killed from outside"))
	case fault == nil:
		// The source can write this reply itself, so it has no say in the rest of the description.
		var found struct {
			contracts.Signature
			Examples []contracts.Case `json:"examples"`
		}
		if err := strictjson.Unmarshal(e.Result.Output, &found); err != nil {
			return described, contracts.InvalidSource.Errorf("%s.py cannot be described: %v", r.Tool, err)
		}
		described.Signature, described.Examples = found.Signature, found.Examples
		return described, nil
	case fault.Code == contracts.FailOutputLimit:
		return described, contracts.LimitExceeded.Errorf(
			"the schemas of %s are over the limit of %s each",
			r.Tool,
			contracts.FormatBytes(contracts.MaxSchemaBytes),
		)
	case fault.Traceback != "":
		return described, contracts.InvalidSource.Errorf(
			"%s.py cannot be imported:\n%s%s",
			r.Tool,
			fault.Traceback,
			importAdvice(fault),
		)
	default:
		return described, contracts.InvalidSource.Errorf("%s.py cannot be loaded: %s", r.Tool, fault.Message)
	}
}

func importAdvice(fault *contracts.Failure) string {
	if slices.Contains(fault.Exception, "KeyError") && strings.Contains(fault.Traceback, "environ[") {
		return "A tool's only environment variables are its secrets: name one with --secret NAME."
	}
	return ""
}

// declarations joins what the source's inline metadata asks for with what the request does.
func (p *Python) declarations(ctx context.Context, r executor.DescribeRequest) (executor.Description, error) {
	declared, err := packages.ParseMetadata(r.Source)
	if err != nil {
		return executor.Description{}, contracts.Wrap(err, r.Tool+".py")
	}
	described := executor.Description{
		Calls:   contracts.Union(declared.Calls),
		Secrets: contracts.Union(declared.Secrets, r.Secrets),
	}
	for _, name := range described.Secrets {
		if err := contracts.CheckSecretName(name); err != nil {
			return described, contracts.InvalidSource.Errorf("%v", err)
		}
	}
	if r.Locked != nil {
		described.Packages = *r.Locked
		return described, nil
	}
	described.Packages, err = p.packages.Resolve(
		ctx,
		contracts.Union(declared.Dependencies, r.Packages),
		declared.RequiresPython,
	)
	if err != nil && !contracts.IsAny(err, contracts.InvalidSource, contracts.LimitExceeded) {
		err = unavailable(err)
	}
	return described, err
}

// Lock chooses the packages of a source.
func (p *Python) Lock(ctx context.Context, r executor.DescribeRequest) (contracts.Packages, error) {
	described, err := p.declarations(ctx, r)
	return described.Packages, err
}

// Install builds an environment unless there is one, and keeps it until release.
func (p *Python) Install(ctx context.Context, locked contracts.Packages) (release func(), err error) {
	if locked.Lock == "" {
		return func() {}, nil
	}
	if _, release, err = p.packages.Acquire(ctx, locked.Lock); err != nil {
		return nil, unavailable(err)
	}
	return release, nil
}
