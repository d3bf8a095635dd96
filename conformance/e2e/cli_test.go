package e2e_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"
)

// TestCLI runs each script in testdata against a qilbeed dev of its own, which
// the client finds in the default folder. $API and $OTHER are servers for tools to reach.
func TestCLI(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			server, err := pythonDev(t.Context(), t.Output(), filepath.Join(env.WorkDir, ".qilbee", "dev"))
			if err == nil {
				env.Defer(func() { server.Stop(syscall.SIGTERM) })
				env.Setenv("HOME", env.WorkDir)
				env.Setenv("URL", server.URL)
				env.Setenv("PATH", string(bin)+":"+env.Getenv("PATH"))
				for _, name := range []string{"API", "OTHER"} {
					site := httptest.NewServer(
						http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "hello") }),
					)
					env.Defer(site.Close)
					env.Setenv(name, site.Listener.Addr().String())
				}
			}
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits STATUS PROGRAM ARGS... runs a program that must end with that status.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				err := ts.Exec(args[1], args[2:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					status, err = exit.ExitCode(), nil
				}
				if ts.Check(err); strconv.Itoa(status) != args[0] {
					ts.Fatalf("the exit status is %d", status)
				}
			},
			// capture NAME PATTERN sets a variable to the pattern's group in the last output.
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
				if match == nil {
					ts.Fatalf("no match")
				}
				ts.Setenv(args[0], match[1])
			},
			// expand FILE replaces the variables in a file with their values.
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
			},
			// resave FILE STYLE saves a file again as some editor would.
			"resave": func(ts *testscript.TestScript, _ bool, args []string) {
				text := strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(map[string]string{
					"notepad":    "\ufeff" + text,
					"powershell": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
					"latin1":     strings.ReplaceAll(text, "é", "\xe9"),
					"bloated":    text + strings.Repeat("#", 256<<10),
				}[args[1]]), 0o600))
			},
		},
	})
}
