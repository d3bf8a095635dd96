package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/gateway/client"
)

func (a *app) login() *cobra.Command {
	return &cobra.Command{
		Use:   "login URL",
		Short: "Check a key, from QILBEE_TOKEN or standard input, and save it for later commands",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.loginConfig(args[0])
			if err != nil {
				return err
			}
			server, err := client.New(config)
			if err != nil {
				return err
			}
			home, err := client.Home()
			if err != nil {
				return err
			}
			me, err := server.Me(cmd.Context())
			if err != nil {
				return err
			}
			path := filepath.Join(home, client.ConfigFile)
			if err := saveConfig(path, config); err != nil {
				return err
			}
			return a.print(me, func() {
				a.say("logged in to %s as %s of tenant %s; saved in %s", config.URL, me.Subject, me.Tenant, path)
			})
		},
	}
}

func (a *app) loginConfig(url string) (config client.Config, err error) {
	config = client.Config{URL: strings.TrimSuffix(url, "/"), Scope: a.scope}
	if config.Token, err = a.readToken(); err != nil {
		return config, err
	}
	if caFile := os.Getenv("QILBEE_CA_FILE"); caFile != "" {
		config.CAFile, err = filepath.Abs(caFile)
	}
	return config, err
}

func (a *app) readToken() (string, error) {
	if token := os.Getenv("QILBEE_TOKEN"); token != "" {
		return token, nil
	}
	token, err := a.readSecret("token")
	if err == nil && token == "" {
		err = contracts.InvalidRequest.Errorf("there is no token: give one on standard input, or in QILBEE_TOKEN")
	}
	return token, err
}

func (a *app) readSecret(what string) (string, error) {
	secret, err := a.readHidden(what)
	return strings.TrimSpace(secret), err
}

// readHidden reads from a prompt or standard input. A flag would be seen by other users, and kept in a history.
func (a *app) readHidden(what string) (string, error) {
	var secret []byte
	var err error
	if descriptor, is := terminal(a.stdin); is {
		a.note("paste the %s, and press Enter:", what)
		secret, err = term.ReadPassword(descriptor)
	} else {
		secret, err = a.readText("-", 1<<16)
	}
	return string(secret), err
}

func saveConfig(path string, config client.Config) error {
	content, err := strictjson.Marshal(config)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// An existing file would keep its mode.
	if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
