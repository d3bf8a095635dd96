package cli

import "github.com/spf13/cobra"

func (a *app) canary() *cobra.Command { return newCommand("canary", "canary") }
