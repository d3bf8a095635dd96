package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// oneFileFlags describe a single tool, and so do not go with a folder.
var oneFileFlags = []string{
	"name", "function", "description", "cases", "input-schema", "output-schema",
	"profile", "allow-host", "secret", "live-eval",
}

// fileReport is what ship prints for one file of a folder: its evaluation, or a refusal.
type fileReport struct {
	File string `json:"file"`
	*evaluationReport
	Error *failure `json:"error,omitzero"`
}

// folderRun is one ship DIR.
type folderRun struct {
	*app
	waiting  []shipFlags
	done     []fileReport
	released int
	worst    int
}

// shipFolder ships each tool in the folder at given.path, with the flags of given.
func (a *app) shipFolder(ctx context.Context, cmd *cobra.Command, given shipFlags) error {
	if i := slices.IndexFunc(oneFileFlags, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s is for one file, and %s is a folder: ship that file on its own",
			oneFileFlags[i], given.path)
	}
	paths, err := a.toolFiles(given.path)
	if err != nil {
		return err
	}
	run := folderRun{app: a}
	for _, path := range paths {
		s := given
		s.path = path
		if err := s.read(a); err != nil {
			run.record(path, evaluationReport{}, err)
		} else {
			run.waiting = append(run.waiting, s)
		}
	}
	run.shipAll(ctx)

	a.status = run.worst
	return a.print(contracts.Page[fileReport]{Items: run.done}, func() {
		a.say("%d of %s released", run.released, count(len(paths), "tool"))
	})
}

func (a *app) toolFiles(folder string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !entry.IsDir() && language.IsToolFile(entry.Name()) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		stem, isCases := strings.CutSuffix(path, casesSuffix)
		usesIt := func(tool string) bool { return siblingCases(tool) == path }
		if isCases && entry.Name()[0] != '.' && !slices.ContainsFunc(paths, usesIt) {
			a.note("%s is not used: there is no tool %s", path, language.Default().FileName(stem))
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no tools: ship takes %s", folder, describeToolFiles())
	}
	return paths, nil
}

func describeToolFiles() string {
	var rules []string
	for _, l := range language.All() {
		except := strings.Join(l.NotTools, ", ")
		if last := strings.LastIndex(except, ", "); last >= 0 {
			except = except[:last] + " and" + except[last+1:]
		}
		rules = append(rules, fmt.Sprintf("the %s files directly in it, except %s", l.Extension, except))
	}
	return strings.Join(rules, "; and ")
}

// shipAll ships each composite after its children, so that it is evaluated once, and with their new releases.
func (r *folderRun) shipAll(ctx context.Context) {
	for len(r.waiting) > 0 {
		before := len(r.waiting)
		var orphans []shipFlags
		for _, s := range slices.Clone(r.waiting) {
			switch children, err := r.children(ctx, s); {
			case contracts.IsAny(err, contracts.NotReleased, contracts.ArtifactRevoked):
				orphans = append(orphans, s)
			case err != nil:
				r.record(s.path, evaluationReport{}, err)
			case !r.waitsForChild(s, children):
				r.shipOne(ctx, s)
			}
		}
		// This round shipped nothing. Either a child will never be released, so that shipping its parent
		// reports the refusal, or some of the files call each other.
		if len(r.waiting) == before {
			r.shipOne(ctx, append(orphans, r.waiting[0])[0])
		}
	}
}

// children pushes a file to learn what it pins, which only an executor can tell.
func (r *folderRun) children(ctx context.Context, s shipFlags) ([]contracts.Component, error) {
	if ctx.Err() != nil {
		return nil, errors.New("the command was interrupted before this file")
	}
	if !strings.Contains(s.push.request.Source, "calls") {
		return nil, nil // it cannot be declaring any
	}
	pushed, err := r.client.Push(ctx, s.push.name, s.push.request)
	return pushed.Components, err
}

// waitsForChild reports whether another file that has not been shipped yet is one of a tool's children.
func (r *folderRun) waitsForChild(parent shipFlags, children []contracts.Component) bool {
	return slices.ContainsFunc(r.waiting, func(s shipFlags) bool {
		isChild := func(child contracts.Component) bool { return child.Tool == s.push.name }
		return s.push.name != parent.push.name && slices.ContainsFunc(children, isChild)
	})
}

func (r *folderRun) shipOne(ctx context.Context, s shipFlags) {
	evaluated, err := r.shipFile(ctx, s)
	r.record(s.path, evaluated, err)
	r.hintRejected(ctx, evaluated)
}

func (r *folderRun) record(path string, evaluated evaluationReport, err error) {
	item, status, line := fileReport{File: path, evaluationReport: &evaluated}, exitDone, ""
	switch {
	case err != nil:
		item.evaluationReport, item.Error = nil, new(failureOf(err))
		status, line = item.Error.status(), fmt.Sprintf("%s: %s", item.Error.Code, item.Error.Message)
	case evaluated.Release == nil:
		status = exitFailed
		line = fmt.Sprintf(
			"%s: %s; see qilbee decision show %s",
			evaluated.Verdict,
			evaluated.Decision.Reason,
			evaluated.ID,
		)
	default:
		r.released++
		line = fmt.Sprintf("%s is at release %d, on %s",
			evaluated.Tool, evaluated.Release.Number, count(evaluated.Cases, "case"))
	}
	r.waiting = slices.DeleteFunc(r.waiting, func(s shipFlags) bool { return s.path == path })
	r.done, r.worst = append(r.done, item), max(r.worst, status)
	if !r.json {
		r.say("%s: %s", oneLine(path), oneLine(line))
	}
}
