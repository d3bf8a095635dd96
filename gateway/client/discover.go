package client

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

// ConfigFile is the name of a saved Config, in Home or in a dev server's data folder.
const ConfigFile = "client.json"

// Home is where qilbee login saves its Config.
func Home() (string, error) {
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".qilbee"), err
}

// DevDir is the default data folder of qilbeed dev.
func DevDir() (string, error) {
	home, err := Home()
	return filepath.Join(home, "dev"), err
}

// Discover finds a Config as the qilbee command does: in QILBEE_URL,
// QILBEE_TOKEN, QILBEE_SCOPE and QILBEE_CA_FILE, else where qilbee login saved one, else from a
// qilbeed dev in its default folder.
func Discover() (Config, error) {
	given := Config{
		URL:    os.Getenv("QILBEE_URL"),
		Token:  os.Getenv("QILBEE_TOKEN"),
		Scope:  os.Getenv("QILBEE_SCOPE"),
		CAFile: os.Getenv("QILBEE_CA_FILE"),
	}
	if given.URL != "" && given.Token != "" {
		return given, nil
	}
	for _, locate := range []func() (string, error){Home, DevDir} {
		dir, err := locate()
		if err != nil {
			break
		}
		saved, err := ReadConfig(filepath.Join(dir, ConfigFile))
		// A saved key goes only to the server that it was saved for.
		if errors.Is(err, fs.ErrNotExist) ||
			(err == nil && given.URL != "" && strings.TrimSuffix(given.URL, "/") != saved.URL) {
			continue
		}
		saved.Token = cmp.Or(given.Token, saved.Token)
		saved.Scope = cmp.Or(given.Scope, saved.Scope)
		saved.CAFile = cmp.Or(given.CAFile, saved.CAFile)
		return saved, err
	}
	if given.URL != "" {
		return given, contracts.Unauthenticated.Errorf("there is no key for %s: set QILBEE_TOKEN, or run qilbee login",
			given.URL)
	}
	return given, contracts.Unavailable.Errorf(
		"no server is configured: start one with qilbeed dev, run qilbee login, or set QILBEE_URL and QILBEE_TOKEN",
	)
}

// ReadConfig reads a saved Config.
func ReadConfig(path string) (Config, error) {
	var config Config
	content, err := os.ReadFile(path)
	if err != nil {
		return config, err
	}
	if err := strictjson.Unmarshal(content, &config); err != nil {
		return config, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}
