// Command qilbeed is the Qilbee server.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func main() {
	root := &cobra.Command{
		Use: "qilbeed", Short: "The Qilbee server", Version: contracts.Version(),
		SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(devCommand(), serveCommand(), executorCommand(), developerCommand())
	root.AddCommand(bootstrapCommand(), identityCommand(), learningCommand(), doctorCommand())
	root.AddCommand(migrateCommand(), backupCommand(), restoreCommand(), checkCommand(), appArmorProfileCommand())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "qilbeed:", withAppArmorAdvice(err))
		os.Exit(2)
	}
}
