package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// pushFlags are shared by push, ship and try.
type pushFlags struct {
	name, inputSchema, outputSchema string
	liveEval, command               bool
	request                         contracts.PushRequest
	// path is the file that was read, and shadowed the files beside it that are not taken for its modules.
	path     string
	shadowed []string
	// enclosing are the packages that it imports which are folders around it.
	enclosing []string
	// fromProject are those of the request's packages that a file such as package.json gave.
	fromProject []string
	// shared is whether the file is several tools, and announced whether the user was told of its modules.
	shared, announced bool
}

func (p *pushFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&p.name, "name", "", "the tool's name (default: the file's name, without its extension)")
	flags.StringVar(&p.request.Function, "function", "",
		"the function to call (default: inherited, else the one named like the tool, else run, "+
			"else the only public one)")
	flags.BoolVar(&p.command, "command", false,
		"run the file as a command-line program (default: declared in the file, else inherited)")
	cmd.MarkFlagsMutuallyExclusive("command", "function")
	flags.StringVar(&p.request.Description, "description", "", "what the tool does (default: its docstring)")
	flags.StringVar(&p.request.Profile, "profile", "",
		"the profile to run under (default: declared in the file, else inherited, else the server's default)")
	flags.StringVar(&p.inputSchema, "input-schema", "",
		"a JSON Schema `file` for the input (default: from the signature)")
	flags.StringVar(&p.outputSchema, "output-schema", "",
		"a JSON Schema `file` for the output (default: from the return hint)")
	flags.StringArrayVar(&p.request.Packages, "with", nil,
		"a `package` that the tool imports, like numpy, 'requests>=2,<3' or zod@4 (repeatable)")
	flags.StringArrayVar(&p.request.Hosts, "allow-host", nil,
		"a `host` that the tool may reach, as HOST or HOST:PORT (repeatable)")
	secretFlags{&p.request.Secrets, &p.request.Bindings}.register(flags)
	flags.BoolVar(&p.request.NoInherit, "no-inherit", false,
		"keep none of the current release's --profile, --allow-host, --secret, --with, --function and --command")
	flags.BoolVar(&p.liveEval, "live-eval", false,
		"run cases that have no http for real, with the tool's hosts and secrets, and let try use the network")
}

// read completes the name and the request from the files.
func (p *pushFlags) read(a *app, path string) error {
	if err := p.readFiles(a, path); err != nil {
		return err
	}
	return p.checkName()
}

func (p *pushFlags) checkName() error {
	if err := contracts.CheckName("tool", p.name); err != nil {
		return fmt.Errorf("%w; choose one with --name", err)
	}
	return nil
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// share says that the file is several tools, so that each gets the same artifact however it is shipped.
func (p *pushFlags) share() {
	p.shared = true
	p.nameFile()
}

// nameFile gives the request the file's name, if that matters.
func (p *pushFlags) nameFile() {
	isScript := p.request.Function == contracts.CommandFunction || filepath.Ext(p.path) == ""
	p.request.File = ""
	picksLanguage := language.ForFile(p.path).ID != language.Default().ID
	if picksLanguage || (isRegular(p.path) && (len(p.request.Modules) > 0 || isScript || p.shared)) {
		p.request.File = filepath.Base(p.path)
	}
}

// nameIn returns what a shared file of cases calls the tool: by its name, or else by the function that was given.
func (p *pushFlags) nameIn(cases casesFile) string {
	function := p.request.Function
	if p.name != stem(p.path) || function == "" || function == contracts.CommandFunction ||
		slices.Contains(cases.toolNames(), p.name) {
		return p.name
	}
	return toolName(function)
}

// readFiles is read for a file that may be several tools, and so need not be named like one.
func (p *pushFlags) readFiles(a *app, path string) error {
	p.name = cmp.Or(p.name, stem(path))
	source, err := a.readText(path, contracts.MaxSourceBytes)
	if err != nil {
		return err
	}
	if _, err := contracts.CleanHosts(p.request.Hosts); err != nil {
		return err
	}
	for _, name := range p.request.Secrets {
		if err := checkSecretName(name); err != nil {
			return err
		}
	}
	p.path, p.request.Source = path, string(source)
	if p.command || (p.request.Function == "" && language.ForFile(path).Declared(p.request.Source).Command) {
		p.request.Function = contracts.CommandFunction
	}
	if err := p.findModules(a); err != nil {
		return err
	}
	return errors.Join(
		a.readSchema(p.inputSchema, &p.request.InputSchema), a.readSchema(p.outputSchema, &p.request.OutputSchema),
	)
}

func (a *app) readSchema(path string, into *json.RawMessage) (err error) {
	if path == "" {
		return nil
	}
	if *into, err = a.readText(path, contracts.MaxSchemaBytes); err != nil {
		return err
	}
	return strictjson.Check(path, *into)
}

func (a *app) push() *cobra.Command {
	var flags pushFlags
	cmd := newCommand("push FILE", "Store a revision without releasing it")
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.request.Kind, "kind", "",
		`"procedure" for a text that the learning runtime may try (default: a tool)`)
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		if err := flags.read(a, args[0]); err != nil {
			return err
		}
		pushed, err := a.pushFile(ctx, flags)
		if err != nil {
			return err
		}
		return a.print(pushed, func() {
			if pushed.Kind == contracts.KindProcedure {
				a.say("pushed the procedure %s as artifact %s", pushed.Tool, pushed.Digest)
				return
			}
			does := "calls " + pushed.Function
			if pushed.Function == contracts.CommandFunction {
				does = "runs as a command"
			}
			a.say("pushed %s as artifact %s, which %s", pushed.Tool, pushed.Digest.Short(), does)
			a.note("next: qilbee eval %s --cases FILE", pushed.Tool)
		})
	})
}

// pushFile pushes a file that has been read, with the grants that its flags ask for.
func (a *app) pushFile(ctx context.Context, push pushFlags) (contracts.Artifact, error) {
	if err := a.announceModules(ctx, &push); err != nil {
		return contracts.Artifact{}, err
	}
	if err := a.requestGrants(ctx, &push); err != nil {
		return contracts.Artifact{}, err
	}
	pushed, err := sendWithFiles(ctx, a, push.request.Files.List(), func() (contracts.Artifact, error) {
		return a.client.Push(ctx, push.name, push.request)
	})
	if err == nil {
		a.notePushed(pushed.Tool, pushed.Inherited, pushed.Notes...)
		a.noteGranted(ctx, push)
	}
	return pushed, push.explain(err)
}

// notePushed says what a revision got that its author did not ask for.
func (a *app) notePushed(tool string, inherited contracts.Inheritance, notes ...string) {
	for _, note := range notes {
		a.note("%s: %s", tool, oneLine(note))
	}
	if flags := inherited.Flags(); flags != "" {
		a.note("%s inherited %s from artifact %s; --no-inherit starts afresh",
			tool, oneLine(flags), inherited.From.Short())
	}
	if flags := inherited.Dropped.Flags(); flags != "" {
		a.note("%s dropped %s, which artifact %s had: [tool.qilbee] in the file replaces them. "+
			"To keep one, put it there or repeat its flag", tool, oneLine(flags), inherited.From.Short())
	}
}
