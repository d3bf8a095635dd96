package cli

import "github.com/spf13/cobra"

func (a *app) calls() *cobra.Command { return newCommand("calls", "calls") }
