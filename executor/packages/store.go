// Package packages locks the libraries that a tool declares, and keeps an
// installed environment for each lock. It takes wheels only and imports none of
// them, so a package's code runs nowhere but in a sandbox.
package packages

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/qilbee-tools/platform/executor/internal/packagestore"
)

// DefaultMaxBytes is the room for environments unless Config says otherwise.
const DefaultMaxBytes = packagestore.DefaultMaxBytes

// Config says where packages come from and where they are kept.
type Config struct {
	// Dir belongs to one Store at a time. By default it is a new temporary folder.
	Dir string
	// UV is uv's path. By default it is looked up.
	UV string
	// Index is the URL of a simple index, and may hold a password. By default it is PyPI.
	Index string
	// MaxBytes bounds each environment, and all of them together but for those in use.
	MaxBytes int64
	// CAFile holds the authorities that vouch for the index. By default they are the system's.
	CAFile string
	// Proxy holds variables like HTTPS_PROXY=URL, through which the index is reached.
	Proxy []string
	// Preload names the packages that may be imported ahead of calls, and so could read or falsify those that
	// use them. They add to the well-known ones, unless NoDefaultPreload is set.
	Preload          []string
	NoDefaultPreload bool
}

// Store resolves and installs packages for one interpreter. It is safe for concurrent use.
type Store struct {
	config       Config
	interpreter  string
	preload      map[string]bool
	environments *packagestore.Store
}

// Open checks a configuration, and creates nothing. interpreter is CPython's real
// path. Without uv it succeeds, and whatever needs a package is refused.
func Open(config Config, interpreter string) (*Store, error) {
	installed, err := os.Stat(interpreter)
	if err != nil {
		return nil, err
	}
	if err := config.complete(); err != nil {
		return nil, err
	}
	preload, err := config.preloadList()
	if err != nil {
		return nil, err
	}
	s := &Store{config: config, interpreter: interpreter, preload: preload}
	s.environments, err = packagestore.Open(packagestore.Config{
		Dir: config.Dir, MaxBytes: config.MaxBytes, Build: s.build,
		Identity: fmt.Sprintln(interpreter, installed.Size(), installed.ModTime().Unix()),
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// complete fills in defaults, and makes paths absolute because uv runs in a folder of its own.
func (c *Config) complete() error {
	// The parser's error would quote the password.
	index, err := url.Parse(c.Index)
	if c.Index != "" && (err != nil || !slices.Contains([]string{"https", "http", "file"}, index.Scheme)) {
		return errors.New("the package index must be a URL like https://packages.example.com/simple")
	}
	if found, err := exec.LookPath(cmp.Or(c.UV, "uv")); err == nil {
		c.UV = found
	} else if c.UV != "" {
		return fmt.Errorf("find uv: %w", err)
	}
	if _, err := os.Stat(c.CAFile); c.CAFile != "" && err != nil {
		return fmt.Errorf("read the package index's authorities: %w", err)
	}
	for _, path := range []*string{&c.UV, &c.CAFile} {
		if *path == "" {
			continue
		}
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return err
		}
		*path = absolute
	}
	return nil
}
