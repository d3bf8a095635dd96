package cli

import "github.com/spf13/cobra"

func (a *app) failures() *cobra.Command { return newCommand("failures", "failures") }
