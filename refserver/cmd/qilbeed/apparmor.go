package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
	"github.com/qilbee-tools/platform/refserver/deploy/apparmor"
)

const appArmorAdvice = `AppArmor denies the sandbox its user namespaces, as Ubuntu does by default.
To allow them, install qilbeed's profile:
  %s apparmor-profile | sudo tee /etc/apparmor.d/qilbeed >/dev/null
  sudo apparmor_parser --replace /etc/apparmor.d/qilbeed`

func appArmorProfileCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "apparmor-profile",
		Short: "Print the AppArmor profile that the sandbox needs on Ubuntu",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			program, err := os.Executable()
			if err != nil {
				return err
			}
			profile, err := apparmor.Profile(program)
			if err != nil {
				return err
			}
			_, err = fmt.Print(profile)
			return err
		},
	}
}

// withAppArmorAdvice replaces the general advice in a sandbox's failure, if AppArmor is its cause.
func withAppArmorAdvice(err error) error {
	program, errProgram := os.Executable()
	if errProgram != nil || !bwrap.DeniedByAppArmor(err) {
		return err
	}
	quoted := "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	return errors.New(strings.Replace(err.Error(), bwrap.Advice, fmt.Sprintf(appArmorAdvice, quoted), 1))
}
