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
	var before contracts.Artifact
	after, err := v.api.Artifact(v.ctx, tool, string(to))
	if err == nil && from != "" {
		before, err = v.api.Artifact(v.ctx, tool, string(from))
	}
	if err != nil {
		return changes{}, err
	}
	var found changes
	for _, file := range artifact.ChangedFiles(before.Manifest, after.Manifest) {
		lines, err := diff(lexerOf(after), file.Before, file.After)
		if err != nil {
			return changes{}, err
		}
		if after.Kind == contracts.KindProcedure {
			file.Path = ""
		}
		found.Files = append(found.Files, fileDiff{file.Path, lines})
	}
	if from != "" {
		found.Manifest, err = diff("", describe(before), describe(after))
	}
	return found, err
}

// describe has a line for each package, host, secret and child, so that a diff shows which changed.
func describe(r contracts.Artifact) string {
	var text strings.Builder
	field := func(name string, values ...string) {
		for _, value := range values {
			fmt.Fprintf(&text, "%s: %s\n", name, value)
		}
	}
	field("function", r.Function)
	if r.Framework != "" {
		field("framework", r.Framework)
	}
	field("description", r.Description)
	field("runtime", r.Runtime.Name+", profile "+r.Profile.Short())
	field("module", r.Modules.Paths()...)
	for _, file := range r.Files.List() {
		field("data file", fmt.Sprintf("%s (%d bytes, %s)", file.Name, file.Size, file.Digest.Short()))
	}
	field("package", r.Packages.Wanted...)
	field("host", r.Hosts...)
	field("secret", r.Secrets...)
	for _, child := range r.Components {
		field("child", fmt.Sprintf("%s release %d (artifact %s)", child.Tool, child.Release, child.Artifact.Short()))
	}
	field("input", indentJSON(r.InputSchema))
	field("output", indentJSON(r.OutputSchema))
	return text.String()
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
