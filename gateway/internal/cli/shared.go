package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// maxGuesses bounds the tools under whose options a file is tried, since each try loads it.
const maxGuesses = 8

var notInToolName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// toolName is the name of the tool that a framework calls by another, such as weather_get for "weather.get".
func toolName(theirs string) string {
	if contracts.CheckName("tool", theirs) == nil {
		return theirs
	}
	name := strings.TrimLeft(notInToolName.ReplaceAllString(theirs, "_"), "_-")
	if name != "" && name[0] <= '9' {
		name = "tool_" + name
	}
	return fmt.Sprintf("%.64s", strings.TrimRight(name, "_"))
}

// shipShared ships each tool of a file that has been read. An error is about the whole file.
func (r *shipRun) shipShared(ctx context.Context, s shipFlags) error {
	if file := s.eval.file; len(file.cases) > 0 && file.tools == nil {
		return contracts.InvalidCases.Errorf(
			`%s: line %d: the case has no "tool", which each needs with --all`, file.path, file.lines[0],
		)
	}
	s.push.share()
	released, err := r.releasedFrom(ctx, s.path, s.guessTools())
	if err != nil {
		return err
	}
	tools, err := r.toolsOf(ctx, &s, released)
	if skipped := r.skipForChildren(s, err); skipped != nil {
		r.record(ctx, shipResult{File: s.path, Tool: skipped.Tool, DryRun: skipped}, true)
		return nil
	}
	if err != nil {
		return err
	}
	if err := r.announceModules(ctx, &s.push); err != nil {
		return err
	}
	var packages []string
	for _, tool := range tools {
		one := s.only(tool)
		// Without --all, a function with no cases may be a helper that has the name of another file's tool.
		if !s.all && len(one.eval.file.cases) == 0 && !slices.Contains(namesOf(released), tool.Name) {
			reason := "it has no cases in " + s.eval.cases + "; add one, or give --all"
			r.record(ctx, shipResult{File: s.path, Tool: tool.Name, LeftOut: reason}, true)
			continue
		}
		result := r.shipOneOf(ctx, one, packages)
		if packages == nil {
			packages = result.inheritedPackages()
		}
		r.record(ctx, result, true)
	}
	return nil
}

// only narrows a shared file to one of its tools.
func (s *shipFlags) only(tool contracts.SourceTool) shipFlags {
	one := *s
	one.push.name, one.push.request.Function = tool.Name, tool.Function
	one.eval.file = s.eval.file.of(tool.Name)
	one.eval.request.Cases, one.eval.request.Doctests = one.eval.file.cases, len(one.eval.file.cases) == 0
	return one
}

// shipOneOf ships one tool of a shared file. packages are those that another has inherited.
func (r *shipRun) shipOneOf(ctx context.Context, s shipFlags, packages []string) shipResult {
	if err := r.checkNotShipped(s); err != nil {
		return shipResult{File: s.path, Tool: s.push.name, err: err}
	}
	result := r.shipTool(ctx, s)
	// A tool that is new to the file has no release to inherit from.
	if errors.Is(result.err, contracts.InvalidSource) && len(packages) > 0 && len(s.push.request.Packages) == 0 {
		r.note(
			"%s takes %s from the file's other tools", s.push.name, contracts.PushOptions{Packages: packages}.Flags(),
		)
		s.push.request.Packages = packages
		result = r.shipTool(ctx, s)
	}
	return result
}

// toolsOf lists a shared file's tools under their names as tools. The first is one whose options load the file.
func (r *shipRun) toolsOf(
	ctx context.Context,
	s *shipFlags,
	released []contracts.SourceTool,
) ([]contracts.SourceTool, error) {
	named := s.eval.file.toolNames()
	if s.push.request.Function == contracts.CommandFunction {
		if len(named) != 1 {
			return nil, fmt.Errorf("%s is a command, which is one tool: ship it without --all", s.path)
		}
		s.push.name = named[0]
		return []contracts.SourceTool{{Name: named[0], Function: contracts.CommandFunction}}, nil
	}
	// These keep the names that --name gave them, so that a pulled folder ships again.
	tools := slices.DeleteFunc(slices.Clone(released), func(tool contracts.SourceTool) bool {
		return !slices.Contains(named, tool.Name)
	})
	if len(tools) == 1 && len(named) == 1 && tools[0].Function == contracts.CommandFunction {
		s.push.name = named[0]
		return tools, nil
	}
	listed, err := r.listTools(ctx, s, append(namesOf(released), s.guessTools()...))
	if err != nil {
		return nil, err
	}
	if tools, err = mergeTools(listed, tools, named); err != nil {
		return nil, contracts.Wrap(err, s.path)
	}
	if at := slices.Index(namesOf(tools), s.push.name); at > 0 {
		tools = slices.Concat(tools[at:at+1], tools[:at], tools[at+1:])
	}
	return tools, s.eval.file.checkTools(s.path, namesOf(tools))
}

// guessTools returns what a file's tools may be called, as far as that shows without loading it.
func (s *shipFlags) guessTools() (names []string) {
	functions := language.ForFile(s.path).Functions(s.push.request.Source)
	functions = slices.DeleteFunc(functions, func(name string) bool { return name[0] == '_' })
	for _, theirs := range slices.Concat(s.eval.file.tools, functions, []string{stem(s.path)}) {
		if name := toolName(theirs); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// releasedFrom returns those of some tools whose release came from a file of this name, if the key can read that.
func (a *app) releasedFrom(ctx context.Context, path string, names []string) (tools []contracts.SourceTool, _ error) {
	me, err := a.client.Me(ctx)
	if err != nil || !me.Can(contracts.CanRead) {
		return nil, err
	}
	for _, name := range names {
		tool, err := a.client.Tool(ctx, name)
		if err != nil || tool.Release == nil || tool.Archived != nil {
			continue // shipping it reports any fault
		}
		code, err := a.client.Artifact(ctx, name, string(tool.Release.Artifact))
		if err == nil && artifact.FileName(code.Manifest) == filepath.Base(path) {
			tools = append(tools, contracts.SourceTool{Name: name, Function: code.Function})
		}
	}
	return tools, nil
}

// listTools loads a file as each guess in turn, until one has the grants and inherits the packages that it needs.
func (a *app) listTools(ctx context.Context, s *shipFlags, guesses []string) ([]contracts.SourceTool, error) {
	var first error
	for i, name := range guesses[:min(len(guesses), maxGuesses)] {
		if slices.Contains(guesses[:i], name) {
			continue
		}
		s.push.name = name
		push := s.push
		if err := a.dropInstalled(ctx, &push); err != nil {
			first = cmp.Or(first, err)
			continue
		}
		tools, err := a.inspect(ctx, push)
		if err == nil {
			s.push = push
			return tools, nil
		}
		first = cmp.Or(first, err)
		if !contracts.IsAny(err, contracts.InvalidSource, contracts.NotGranted) {
			return nil, err
		}
	}
	return nil, cmp.Or(first, fmt.Errorf("%s defines no function, and its own name is not one for a tool", s.path))
}

// mergeTools gives the listed tools valid names, and adds the released ones that the file knows by others.
func mergeTools(listed, released []contracts.SourceTool, named []string) (tools []contracts.SourceTool, _ error) {
	theirs := map[string]string{}
	for _, tool := range listed {
		name := toolName(tool.Name)
		if name == "" {
			return nil, contracts.InvalidSource.Errorf(
				"the tool %.80q needs a name with ASCII letters in it", tool.Name,
			)
		}
		if other, taken := theirs[name]; taken {
			return nil, contracts.InvalidSource.Errorf(
				"%.80q and %.80q would both be the tool %s: rename one", other, tool.Name, name,
			)
		}
		theirs[name] = tool.Name
		isRenamed := func(other contracts.SourceTool) bool { return other.Function == tool.Function }
		if slices.Contains(named, name) || !slices.ContainsFunc(released, isRenamed) {
			tools = append(tools, contracts.SourceTool{Name: name, Function: tool.Function})
		}
	}
	for _, tool := range released {
		if _, isListed := theirs[tool.Name]; !isListed {
			tools = append(tools, tool)
		}
	}
	if len(tools) == 0 {
		return nil, contracts.InvalidSource.Errorf("it marks no tool, and defines no public function")
	}
	return tools, nil
}

func namesOf(tools []contracts.SourceTool) (names []string) {
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return names
}
