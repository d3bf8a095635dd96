package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/qilbee-tools/platform/executor/packages"
	"github.com/qilbee-tools/platform/refserver/config"
)

func packageFlags(flags *pflag.FlagSet, c *packages.Config) {
	flags.StringVar(&c.UV, "uv", "",
		"the uv `program`, which installs packages (default: the one beside qilbeed, else uv)")
	flags.StringVar(&c.Index, "index", "",
		"the package index's `URL` (default: $UV_DEFAULT_INDEX, which is the place for one with a password, else PyPI)")
	flags.StringVar(&c.CAFile, "ca-file", "",
		"the `file` of authorities that the index and tools' HTTPS are checked by (default: $SSL_CERT_FILE, "+
			"else the system's)")
	flags.StringSliceVar(&c.Preload, "preload", nil,
		"a trusted `package` to import ahead of calls, beside the well-known ones (repeatable)")
	flags.BoolVar(&c.NoDefaultPreload, "no-default-preload", false,
		"do not import the well-known packages ahead of calls")
	usage := fmt.Sprintf(
		"the `size` that each language's installed packages may take (default %dGiB)",
		packages.DefaultMaxBytes>>30,
	)
	flags.Func("package-cache", usage, func(text string) error {
		var size config.Size
		err := size.UnmarshalText([]byte(text))
		c.MaxBytes = size.Bytes
		return err
	})
}

// withUserSettings fills in what the flags left out, from the variables that uv and pip read.
func withUserSettings(c packages.Config) packages.Config {
	c.UV = cmp.Or(c.UV, findUV())
	// uv lets a name come before the URL.
	named := regexp.MustCompile(`^[\w.-]+=`).ReplaceAllString(os.Getenv("UV_DEFAULT_INDEX"), "")
	c.Index = cmp.Or(c.Index, named, os.Getenv("UV_INDEX_URL"), os.Getenv("PIP_INDEX_URL"))
	c.CAFile = cmp.Or(c.CAFile, os.Getenv("SSL_CERT_FILE"))
	for _, variable := range os.Environ() {
		switch name, _, _ := strings.Cut(variable, "="); strings.ToUpper(name) {
		case "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY":
			c.Proxy = append(c.Proxy, variable)
		}
	}
	return c
}

// findUV prefers a uv that came with this program, or with its checkout. It gives "" if there is none.
func findUV() string {
	if program, err := os.Executable(); err == nil {
		for _, relative := range []string{"uv", "../.tools/bin/uv"} {
			path := filepath.Join(filepath.Dir(program), relative)
			// Beside a program in /tmp, anyone could have left one.
			if _, err := exec.LookPath(path); err == nil && sameOwner(path, program) {
				return path
			}
		}
	}
	if path, err := exec.LookPath("uv"); err == nil {
		return path
	}
	return ""
}

func sameOwner(a, b string) bool {
	var first, second syscall.Stat_t
	return syscall.Lstat(a, &first) == nil && syscall.Lstat(b, &second) == nil && first.Uid == second.Uid
}
