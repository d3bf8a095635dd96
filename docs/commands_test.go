// Package docs_test keeps the manual true: its command reference, and its links.
package docs_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite reference/commands.md")

const commandsPage = "reference/commands.md"

const commandsIntroduction = `# Commands

<!-- Generated from each command's --help. To change this page, change the help and run: go test ./docs -update -->

This is the help of [qilbee](#qilbee), the client, and of [qilbeed](#qilbeed), the server. ` +
	`A program's own flags work with all of its commands. ` +
	`[Command-line behaviour](cli.md) has exit statuses, capabilities and further notes.
`

func TestTheCommandReferenceMatchesTheHelp(t *testing.T) {
	bin := buildPrograms(t)
	var page strings.Builder
	page.WriteString(commandsIntroduction)
	writeCommand(t, &page, bin, []string{"qilbee"})
	writeCommand(t, &page, bin, []string{"qilbeed"})

	if *update {
		if err := os.WriteFile(commandsPage, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(readFile(t, commandsPage), page.String()); diff != "" {
		t.Errorf("%s is out of date: run go test ./docs -update (-page +help)\n%s", commandsPage, diff)
	}
}

// buildPrograms returns a folder that holds both programs. It builds as make does, to share make's build cache.
func buildPrograms(t *testing.T) string {
	bin := t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-o", bin, "../gateway/cmd/qilbee", "../refserver/cmd/qilbeed")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("building the programs: %v\n%s", err, output)
	}
	return bin
}

// writeCommand adds the section of a command, such as [qilbee key], and those of the commands below it.
func writeCommand(t *testing.T, page *strings.Builder, bin string, command []string) {
	run := exec.Command(filepath.Join(bin, command[0]), slices.Concat(command[1:], []string{"--help"})...)
	// A default that came from the machine would show this folder, and so fail the test on the next run.
	run.Env = []string{"HOME=" + bin}
	output, err := run.Output()
	if err != nil {
		t.Fatalf("%s --help: %v", command, err)
	}
	h := parseHelp(string(output))

	name := strings.Join(command, " ")
	section := fmt.Sprintf("%s\n\n%s\n\n```\n%s\n```\n", name, h.description, h.synopsis())
	switch {
	case len(command) == 1:
		page.WriteString("\n## " + section)
	case len(h.subcommands) == 0 || len(h.flags) > 0: // a group with no flags has nothing of its own to show
		page.WriteString("\n### " + section)
	}
	for _, subcommand := range slices.Sorted(slices.Values(h.subcommands)) {
		writeCommand(t, page, bin, slices.Concat(command, []string{subcommand}))
	}
}

// help is what --help prints, without the parts that every command repeats.
type help struct {
	description string
	usage       []string
	flags       []string
	subcommands []string
}

func (h help) synopsis() string { return strings.Join(slices.Concat(h.usage, h.flags), "\n") }

// parseHelp reads Cobra's layout: a description, and then from "Usage:" on, headings with indented lines below.
func parseHelp(text string) help {
	description, sections, _ := strings.Cut(text, "\n\nUsage:\n")
	h := help{description: description}
	heading := "Usage:"
	for line := range strings.SplitSeq(sections, "\n") {
		words := strings.Fields(line)
		switch {
		case len(words) == 0:
		case !strings.HasPrefix(line, " "):
			heading = line
		case heading == "Global Flags:" || slices.Contains([]string{"-h,", "help", "completion"}, words[0]):
		case heading == "Flags:":
			h.flags = append(h.flags, line)
		case heading == "Usage:" || heading == "Aliases:" || heading == "Examples:":
			h.usage = append(h.usage, strings.TrimSuffix(strings.TrimSpace(line), " [flags]"))
		default:
			h.subcommands = append(h.subcommands, words[0])
		}
	}
	return h
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
