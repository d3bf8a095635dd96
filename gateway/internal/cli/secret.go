package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

func (a *app) secret() *cobra.Command {
	return newParent("secret", "Set, list and remove the secrets that tools can be granted",
		a.secretSet(), a.secretList(), a.secretRemove())
}

func (a *app) secretSet() *cobra.Command {
	cmd := newCommand("set NAME", "Store or rotate a secret, from standard input or a hidden prompt")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		value, err := a.readSecretValue(args[0])
		if err != nil {
			return err
		}
		secret, err := a.client.SetSecret(ctx, args[0], value)
		if err != nil {
			return err
		}
		return a.print(secret, func() {
			a.say("set secret %s; calls that start from now on get this value", secret.Name)
		})
	})
}

func (a *app) secretList() *cobra.Command {
	cmd := newCommand("list", "List the scope's secrets, without their values")
	return a.withClient(cmd, func(ctx context.Context, _ []string) error {
		return printList(a, a.client.Secrets(ctx), "NAME\tBY\tAT", func(s contracts.Secret) []any {
			if s.Removed {
				s.Name += " (removed)"
			}
			return []any{s.Name, s.SetBy, s.SetAt}
		})
	})
}

func (a *app) secretRemove() *cobra.Command {
	cmd := newCommand("remove NAME", "Remove a secret")
	return a.withClient(cmd, func(ctx context.Context, args []string) error {
		secret, err := a.client.RemoveSecret(ctx, args[0])
		if err != nil {
			return err
		}
		return a.print(secret, func() {
			a.say("removed secret %s; calls that need it are refused until it is set again", secret.Name)
			if secret.Warning != "" {
				a.note("warning: %s", oneLine(secret.Warning))
			}
		})
	})
}

func (a *app) readSecretValue(name string) (string, error) {
	if err := checkSecretName(name); err != nil {
		return "", err
	}
	value, err := a.readHidden("value of " + name)
	if err != nil {
		return "", err
	}
	// One line end is what echo or an editor adds. Any other space may be part of the value.
	if line, ended := strings.CutSuffix(value, "\n"); ended {
		value = strings.TrimSuffix(line, "\r")
	}
	return value, contracts.SecretRequest{Value: value}.Check()
}

// checkSecretName does not repeat a value that was given as NAME=VALUE.
func checkSecretName(name string) error {
	if strings.Contains(name, "=") {
		return errors.New(
			"give only the secret's name: qilbee secret set NAME reads its value from standard input or a prompt",
		)
	}
	return contracts.CheckSecretName(name)
}
