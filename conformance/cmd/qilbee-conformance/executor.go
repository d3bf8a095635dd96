package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/conformance"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/executortest"
)

func (o *options) executorCommand() *cobra.Command {
	var target conformance.ExecutorTarget
	var sources string
	command := &cobra.Command{
		Use:   "executor --url URL",
		Short: "Check an executor in any language, given its identity on standard input",
		Long: `Check an executor in any language. Standard input is its identity, as qilbee executor
register reads it: {"public_key": "...", "credential": "..."}.

A run leaves entries in the executor's journal, so use one that serves no platform,
and empty its journal afterwards. The exit status is as for a platform.`,
		Args: cobra.NoArgs,
	}
	flags := command.Flags()
	flags.StringVar(&target.URL, "url", "", "the executor's address")
	flags.StringVar(&target.Isolation, "isolation", "", "the isolation to check, such as gvisor (default: its first)")
	flags.StringVar(&sources, "sources", "",
		"a `folder` with the tools echo, random, fail, hang and invalid in its language; not needed for Python")
	addHookFlags(command, "executor", &target.Hooks)
	flags.Func("wipe-executor", "a shell `command` that removes its journal while it is down",
		func(line string) error { target.Wipe = shell(line); return nil })
	cobra.CheckErr(command.MarkFlagRequired("url"))

	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		target.Only, target.Patience = o.target.Only, o.target.Patience
		if target.Roots, err = o.roots(); err != nil {
			return err
		}
		if target.Sources, err = readSources(sources); err != nil {
			return err
		}
		var identity contracts.ExecutorRequest
		given, err := io.ReadAll(io.LimitReader(command.InOrStdin(), 64<<10))
		if err != nil || strictjson.Unmarshal(given, &identity) != nil || identity.Credential == "" ||
			identity.PublicKey == "" {
			return errors.New(`standard input must be the executor's identity: JSON with "public_key" and "credential"`)
		}
		target.Credential, target.PublicKey = identity.Credential, identity.PublicKey
		return o.report(
			command.Context(),
			func(ctx context.Context, progress func(conformance.Result)) conformance.Report {
				return conformance.CheckExecutor(ctx, target, progress)
			},
		)
	}
	return command
}

// readSources reads the files of a folder that are named after a source, with any extension.
func readSources(folder string) (s executortest.Sources, _ error) {
	if folder == "" {
		return s, nil
	}
	files, err := os.ReadDir(folder)
	if err != nil {
		return s, err
	}
	byName := map[string]*string{
		"echo": &s.Echo, "random": &s.Random, "fail": &s.Fail, "hang": &s.Hang, "invalid": &s.Invalid,
		"reverse": &s.Reverse, "chatter": &s.Chatter, "variable": &s.Variable,
	}
	for _, file := range files {
		name := strings.TrimSuffix(file.Name(), filepath.Ext(file.Name()))
		source, known := byName[name]
		if !known {
			continue
		}
		if *source != "" {
			return s, fmt.Errorf("%s has two files for the source %s", folder, name)
		}
		content, err := os.ReadFile(filepath.Join(folder, file.Name()))
		if err != nil {
			return s, err
		}
		*source = string(content)
	}
	for _, name := range []string{"echo", "random", "fail", "hang", "invalid"} {
		if *byName[name] == "" {
			return s, fmt.Errorf("%s needs a file named %s, with any extension, that is not empty", folder, name)
		}
	}
	return s, nil
}
