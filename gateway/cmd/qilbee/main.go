// Command qilbee is the light client of a Qilbee server.
package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/qilbee-tools/platform/gateway/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	// A second interrupt ends the program at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
