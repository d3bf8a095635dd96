package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/identity"
)

func identityCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "identity --data DIR",
		Short: "Print an executor's public key and credential, for qilbee executor register",
		Args:  cobra.NoArgs,
	}
	flags := command.Flags()
	data := flags.String("data", "", "the executor's data `folder`")
	rotate := flags.Bool("rotate", false, "first add a new credential; the old ones go on working")
	dropOld := flags.Bool("drop-old", false,
		fmt.Sprintf("print nothing, and end every credential but the newest in %v", identity.Overlap))
	command.MarkFlagsMutuallyExclusive("rotate", "drop-old")
	cobra.CheckErr(command.MarkFlagRequired("data"))

	command.RunE = func(*cobra.Command, []string) error {
		dir := identity.Dir(*data)
		if err := checkOwner(*data); err != nil {
			return err
		}
		key, err := dir.Key()
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%s has no identity yet: start qilbeed executor on it first", *data)
		case err == nil && *dropOld:
			return dir.DropOld(time.Now())
		case err == nil && *rotate:
			err = dir.Rotate()
		}
		if err != nil {
			return err
		}
		credential, err := dir.Credential()
		if err != nil {
			return err
		}
		printed := map[string]string{"public_key": contracts.PublicKey(key), "credential": credential}
		return json.NewEncoder(os.Stdout).Encode(printed)
	}
	return command
}

// checkOwner keeps root from replacing the credentials with a file that the executor cannot read.
func checkOwner(dir string) error {
	var stat syscall.Stat_t
	if err := syscall.Stat(filepath.Join(dir, "lock"), &stat); err == nil && int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("run this as the executor's user, whose ID is %d", stat.Uid)
	}
	return nil
}
