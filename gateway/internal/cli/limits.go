package cli

import "github.com/spf13/cobra"

func (a *app) tenantLimits() *cobra.Command { return newCommand("limits", "limits") }
