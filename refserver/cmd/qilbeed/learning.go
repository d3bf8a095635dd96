package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/trials"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/config/learningfile"
	"github.com/qilbee-tools/platform/storage"
)

func learningCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "learning", Short: "Prepare the file that binds scopes to business hosts", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(&cobra.Command{
		Use: "template", Short: "Print a file to start from, with everything off", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Print(learningfile.Template) },
	}, &cobra.Command{
		Use:   "digests FILE",
		Short: "Print the digests that a file needs, and fail unless a server would accept it",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return printDigests(args[0]) },
	})
	return command
}

func printDigests(path string) error {
	file, err := learningfile.Read(path)
	if err != nil {
		return err
	}
	var firstFault error
	for _, scope := range file.Scopes {
		name := fmt.Sprintf("scope %s of tenant %s", scope.Scope, scope.Tenant)
		fields, err := scope.Digests()
		if err != nil {
			return fmt.Errorf("%s: %s: %w", path, name, err)
		}
		fmt.Println(name)
		for _, field := range fields {
			mark := "ok"
			if field.Has != field.Needs {
				mark = "set"
			}
			fmt.Printf("  %-3s  %-42s  %s\n", mark, field.Field, field.Needs)
		}
		if scope.Calibration != nil && !scope.Calibration.Approved {
			fmt.Println("  The calibration is not approved. Approving it changes registration.calibration_digest.")
		}
		if err := scope.Check(); err != nil && firstFault == nil {
			firstFault = fmt.Errorf("%s would stop a start: %s: %w", path, name, err)
		}
	}
	return firstFault
}

type learningFactory = func(access.Gate) (refserver.Learning, error)

// learningFrom makes the runtime of a file. With no file it has no scope, and still serves procedures and history.
func learningFrom(ctx context.Context, path string, secrets storage.Secrets) learningFactory {
	return func(gate access.Gate) (refserver.Learning, error) {
		config, err := bindLearning(ctx, path, secrets)
		if err != nil {
			return nil, err
		}
		return trials.New(ctx, gate, config)
	}
}

func bindLearning(ctx context.Context, path string, secrets storage.Secrets) (trials.Config, error) {
	if path == "" {
		return trials.Config{}, nil
	}
	file, err := learningfile.Read(path)
	if err != nil {
		return trials.Config{}, err
	}
	config, err := file.Bind(ctx, secrets)
	if err != nil {
		const format = "%s: %w\nqilbeed learning digests FILE checks a file, and prints the digests that it needs"
		return config, fmt.Errorf(format, path, err)
	}
	return config, nil
}
