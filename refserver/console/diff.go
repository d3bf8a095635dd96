package console

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

// changes is how two revisions differ: in their sources, and in all else that a caller or a reviewer depends on.
type changes struct {
	Files    []fileDiff
	Manifest []diffLine
}

type fileDiff struct {
	Path  string
	Lines []diffLine
}

type diffLine struct {
	// Kind is added, removed, kept, or gap for the lines that are left out.
	Kind          string
	Before, After int
	Spans         []span
}

// changesBetween takes an empty from as no tool.
func (v *visit) changesBetween(tool string, from, to digest.Digest) (changes, error) {
	before, after, err := v.revisionPair(tool, from, to)
	if err != nil {
		return changes{}, err
	}
	var found changes
	if found.Files, err = fileDiffs(before, after); err != nil || from == "" {
		return found, err
	}
	found.Manifest, err = diff("", describe(before), describe(after))
	return found, err
}

func (v *visit) revisionPair(tool string, from, to digest.Digest) (before, after contracts.Artifact, err error) {
	after, err = v.api.Artifact(v.ctx, tool, string(to))
	if err == nil && from != "" {
		before, err = v.api.Artifact(v.ctx, tool, string(from))
	}
	return before, after, err
}

func fileDiffs(before, after contracts.Artifact) (files []fileDiff, _ error) {
	for _, file := range artifact.ChangedFiles(before.Manifest, after.Manifest) {
		// A reviewer must see a change that is only of invisible characters.
		lines, err := diff(lexerOf(after), spellOut(file.Before), spellOut(file.After))
		if err != nil {
			return nil, err
		}
		if after.Kind == contracts.KindProcedure {
			file.Path = ""
		}
		files = append(files, fileDiff{file.Path, lines})
	}
	return files, nil
}

// fields is text with a line for each value, so that a diff shows which changed.
type fields struct{ strings.Builder }

func (f *fields) add(name string, values ...string) {
	for _, value := range values {
		if value != "" {
			fmt.Fprintf(f, "%s: %s\n", name, spellOut(value))
		}
	}
}

// describeInterface is what callers see of a revision.
func describeInterface(r contracts.Artifact) string {
	var f fields
	f.add("function", r.Function)
	f.add("framework", r.Framework)
	f.add("description", r.Description)
	f.add("input", indentJSON(r.InputSchema))
	f.add("output", indentJSON(r.OutputSchema))
	return f.String()
}

// describe is all of a revision but its sources.
func describe(r contracts.Artifact) string {
	var f fields
	f.add("runtime", r.Runtime.Label()+", profile "+r.Profile.Short())
	f.add("module", r.Modules.Paths()...)
	for _, file := range r.Files.List() {
		f.add("data file", fmt.Sprintf("%s (%d bytes, %s)", file.Name, file.Size, file.Digest.Short()))
	}
	f.add("package", r.Packages.Wanted...)
	f.add("host", r.Hosts...)
	f.add("secret", r.Secrets...)
	for _, child := range r.Components {
		f.add("child", fmt.Sprintf("%s release %d (artifact %s)", child.Tool, child.Release, child.Artifact.Short()))
	}
	return f.String() + describeInterface(r)
}

func diff(lexer, before, after string) (lines []diffLine, err error) {
	const contextLines = 3
	unified, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), contextLines)
	// Each side is coloured whole, since a hunk may start inside a string.
	oldLines, newLines := colour(lexer, before), colour(lexer, after)
	growth := 0
	for i, hunk := range unified.Hunks {
		if i > 0 {
			lines = append(lines, diffLine{Kind: "gap"})
		}
		at := hunk.FromLine
		for _, line := range hunk.Lines {
			switch line.Kind {
			case udiff.Delete:
				lines = append(lines, diffLine{"removed", at, 0, oldLines[at-1]})
				at, growth = at+1, growth-1
			case udiff.Insert:
				lines = append(lines, diffLine{"added", 0, at + growth, newLines[at+growth-1]})
				growth++
			default:
				lines = append(lines, diffLine{"kept", at, at + growth, oldLines[at-1]})
				at++
			}
		}
	}
	return lines, err
}
