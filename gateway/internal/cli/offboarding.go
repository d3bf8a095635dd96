package cli

import "github.com/spf13/cobra"

func (a *app) tenantSuspend() *cobra.Command { return newCommand("suspend", "x") }

func (a *app) tenantResume() *cobra.Command { return newCommand("resume", "x") }

func (a *app) tenantDelete() *cobra.Command { return newCommand("delete", "x") }
