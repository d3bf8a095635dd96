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
)

var oneFileFlags = []string{
	"name",
	"function",
	"description",
	"cases",
	"input-schema",
	"output-schema",
	"profile",
	"allow-host",
	"secret",
	"live-eval",
}

// shipped is how one file of a folder fared: as ship prints it, or with a refusal.
type shipped struct {
	File string `json:"file"`
	*judgement
	Error *failure `json:"error,omitzero"`
}

// folderRun is one ship DIR.
type folderRun struct {
	*app
	waiting  []shipment
	done     []shipped
	released int
	worst    int
}

// shipFolder ships each tool in the folder at given.path, with the flags of given.
func (a *app) shipFolder(ctx context.Context, command *cobra.Command, given shipment) error {
	if i := slices.IndexFunc(oneFileFlags, command.Flags().Changed); i >= 0 {
		return fmt.Errorf(
			"--%s is for one file, and %s is a folder: ship that file on its own",
			oneFileFlags[i],
			given.path,
		)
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
			run.record(path, judgement{}, err)
		} else {
			run.waiting = append(run.waiting, s)
		}
	}
	run.shipAll(ctx)

	a.status = run.worst
	return a.print(
		contracts.Page[shipped]{Items: run.done},
		func() { a.say("%d of %s released", run.released, count(len(paths), "tool")) },
	)
}

func (a *app) toolFiles(folder string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !entry.IsDir() && isToolFile(entry.Name()) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	for _, entry := range entries {
		stem, isCases := strings.CutSuffix(filepath.Join(folder, entry.Name()), casesSuffix)
		if isCases && entry.Name()[0] != '.' && !slices.Contains(paths, stem+".py") {
			a.note("%s%s is not used: there is no tool %[1]s.py", stem, casesSuffix)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf(
			"%s has no tools: ship takes the .py files directly in it, except _*.py, test_*.py and conftest.py",
			folder,
		)
	}
	return paths, nil
}

func isToolFile(name string) bool {
	return strings.HasSuffix(name, ".py") && name[0] != '_' && name[0] != '.' && !strings.HasPrefix(name, "test_") &&
		name != "conftest.py"
}

// shipAll ships each composite after its children, so that it is evaluated once, and with their new releases.
func (r *folderRun) shipAll(ctx context.Context) {
	for len(r.waiting) > 0 {
		before := len(r.waiting)
		var orphans []shipment
		for _, s := range slices.Clone(r.waiting) {
			switch children, err := r.children(ctx, s); {
			case contracts.IsAny(err, contracts.NotReleased, contracts.ArtifactRevoked):
				orphans = append(orphans, s)
			case err != nil:
				r.record(s.path, judgement{}, err)
			case !slices.ContainsFunc(children, func(child contracts.Component) bool { return child.Tool != s.push.name && r.isWaiting(child.Tool) }):
				r.shipOne(ctx, s)
			}
		}
		// Nothing moved. Either a child will never come, and its parent is now refused, or some pin each other.
		if len(r.waiting) == before {
			r.shipOne(ctx, append(orphans, r.waiting[0])[0])
		}
	}
}

// children pushes a file to learn what it pins, which only an executor can tell.
func (r *folderRun) children(ctx context.Context, s shipment) ([]contracts.Component, error) {
	if ctx.Err() != nil {
		return nil, errors.New("the command was interrupted before this file")
	}
	if !strings.Contains(s.push.request.Source, "calls") {
		return nil, nil // it cannot be declaring any
	}
	pushed, err := r.client.Push(ctx, s.push.name, s.push.request)
	return pushed.Components, err
}

func (r *folderRun) isWaiting(tool string) bool {
	return slices.ContainsFunc(r.waiting, func(s shipment) bool { return s.push.name == tool })
}

func (r *folderRun) shipOne(ctx context.Context, s shipment) {
	judged, err := r.deliver(ctx, s)
	r.record(s.path, judged, err)
	r.hintRejected(ctx, judged)
}

func (r *folderRun) record(path string, judged judgement, err error) {
	item, status, line := shipped{File: path, judgement: &judged}, exitDone, ""
	switch {
	case err != nil:
		item.judgement, item.Error = nil, new(failureOf(err))
		status, line = item.Error.status(), fmt.Sprintf("%s: %s", item.Error.Code, item.Error.Message)
	case judged.Release == nil:
		status, line = exitFailed, fmt.Sprintf(
			"%s: %s; see qilbee decision show %s",
			judged.Verdict,
			judged.Decision.Reason,
			judged.ID,
		)
	default:
		r.released++
		line = fmt.Sprintf(
			"%s is at release %d, on %s",
			judged.Tool,
			judged.Release.Number,
			count(judged.Cases, "case"),
		)
	}
	r.waiting = slices.DeleteFunc(r.waiting, func(s shipment) bool { return s.path == path })
	r.done, r.worst = append(r.done, item), max(r.worst, status)
	if !r.json {
		r.say("%s: %s", oneLine(path), oneLine(line))
	}
}
