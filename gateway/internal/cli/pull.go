package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/artifact"
	"github.com/qilbee-tools/platform/qilbee/language"
	"github.com/qilbee-tools/platform/qilbee/release"
)

// pulledTool is one tool of a pull. Its exported fields are what pull prints.
type pulledTool struct {
	Tool    string `json:"tool"`
	Release int    `json:"release"`
	// File is in Folder, which is below that of the pull, if the tool needs one of its own.
	Folder string `json:"folder,omitzero"`
	File   string `json:"file,omitzero"`
	// Ship is the command that ships it with all that its file does not state, if there is any.
	Ship       string   `json:"ship,omitzero"`
	HiddenLeft bool     `json:"hidden_cases_left,omitzero"`
	Error      *failure `json:"error,omitzero"`

	push  contracts.PushRequest
	cases []contracts.Case
	// files are the texts that it needs in the folder, by slash-separated path. data and fixtures are the rest.
	files          map[string]string
	data, fixtures contracts.DataFiles
	// patterns are those by which its source declares its data.
	patterns []string
	// releasedCases is its cases file as a server takes it, with an object for each fixture.
	releasedCases string
}

func (t *pulledTool) fail(err error) {
	if err != nil && t.Error == nil {
		t.Error = new(failureOf(err))
	}
}

func (a *app) pull() *cobra.Command {
	cmd := newCommand("pull DIR", "Write the scope's released tools and their cases to a folder")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		tools, err := a.readReleased(ctx)
		if err != nil {
			return err
		}
		if len(tools) > 0 {
			layOut(tools, args[0])
			if err := a.writeTools(ctx, tools, args[0]); err != nil {
				return err
			}
		}
		for _, tool := range tools {
			if tool.Error != nil {
				a.status = exitRefused
			}
		}
		return a.print(contracts.Page[*pulledTool]{Items: tools}, func() { a.sayPulled(tools, args[0]) })
	})
}

// readReleased reads everything before anything is written. A tool that cannot be read fails alone.
func (a *app) readReleased(ctx context.Context) (pulled []*pulledTool, err error) {
	tools, err := client.Collect(a.client.Tools(ctx))
	if err != nil {
		return nil, err
	}
	for _, tool := range tools {
		if tool.Release == nil {
			continue
		}
		next := &pulledTool{Tool: tool.Name, Release: tool.Release.Number, HiddenLeft: tool.HiddenSuite != ""}
		err := a.readRelease(ctx, tool, next)
		if ctx.Err() != nil || contracts.IsAny(err, contracts.Unavailable, contracts.Unauthenticated) {
			return nil, cmp.Or(err, ctx.Err())
		}
		next.fail(err)
		pulled = append(pulled, next)
	}
	return pulled, nil
}

func (a *app) readRelease(ctx context.Context, tool contracts.Tool, into *pulledTool) error {
	if err := release.CheckUsable(tool, tool.Release.Artifact); err != nil {
		return err
	}
	code, err := a.client.Artifact(ctx, tool.Name, string(tool.Release.Artifact))
	if err != nil {
		return err
	}
	options, err := a.client.Options(ctx, tool.Name, string(code.Digest))
	if err != nil {
		return err
	}
	suite, err := a.client.VisibleSuite(ctx, tool.Name)
	if err != nil {
		return err
	}
	// The names become paths, so they must be ones that a push could have given.
	if err := contracts.CheckName("tool", tool.Name); err != nil {
		return err
	}
	into.push = artifact.Restate(code, options.PushOptions)
	into.push.File = artifact.FileName(code.Manifest)
	if _, err := artifact.Clean(into.push); err != nil {
		return err
	}
	into.File, into.cases, into.files = into.push.File, suite.Cases, artifact.Files(code.Manifest)
	into.data, into.patterns = code.Files, language.ForFile(into.File).Declared(code.Source).Files
	return nil
}

// writeTools writes each tool whole or, if one of its files is in the way, not at all.
func (a *app) writeTools(ctx context.Context, tools []*pulledTool, folder string) error {
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, tool := range tools {
		if tool.Error == nil {
			tool.fail(a.writeTool(ctx, root, tool))
		}
	}
	for _, tool := range tools {
		if tool.Error == nil {
			a.noteOtherData(filepath.Join(folder, tool.Folder), tool)
		}
	}
	return nil
}

func (a *app) sayPulled(tools []*pulledTool, folder string) {
	written := 0
	for _, tool := range tools {
		if tool.Error != nil {
			a.say("%s: not pulled: %s", tool.Tool, oneLine(tool.Error.Message))
			continue
		}
		written++
		a.say("%s: release %d is in %s", tool.Tool, tool.Release, filepath.Join(folder, tool.Folder, tool.File))
		if tool.Folder != "" {
			a.say("  another tool has a different file at one of its paths, so it has a folder of its own, "+
				"which a ship of %s leaves out", folder)
		}
		if tool.HiddenLeft {
			a.say("  its hidden cases were not written")
		}
		if tool.Ship != "" {
			a.say("  its file does not state everything; ship it with: %s", tool.Ship)
		}
	}
	a.say("%d of %s pulled", written, count(len(tools), "released tool"))
}
