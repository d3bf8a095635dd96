package cli

import "github.com/spf13/cobra"

func (a *app) caseCommand() *cobra.Command { return newCommand("case", "case") }
