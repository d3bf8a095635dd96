package e2e_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/qilbee-tools/platform/conformance"
	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/conformance/internal/programs"
)

var wholeGVisor = flag.Bool("gvisor", false, "run every level of conformance under gVisor, and the executor's checks")

// Only the level Python uses the platform's own executor, so that is the one which always runs.
func TestConformanceUnderGVisor(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("runsc"); err != nil && os.Getenv("CI") == "" && !*wholeGVisor {
		t.Skip(err)
	}
	c := cluster.New(t, bin, "")
	c.ExecutorFlags = programs.PythonOnly("--runsc", "runsc")
	server := c.Serve()
	executor := c.AddExecutor("real", []*cluster.Server{server})
	c.Qilbee(server, "", "profile", "create", "strong", "--isolation", "gvisor", "--default")
	levels := []conformance.Level{conformance.Python}
	if *wholeGVisor {
		levels = append(levels, conformance.Core, conformance.Paired, conformance.Composition, conformance.Development,
			conformance.Learning, conformance.MCP, conformance.Files, conformance.Effects, conformance.Traffic)
		t.Run("executor", func(t *testing.T) { checkUnderGVisor(t, c.StartExecutor("unused")) })
	}
	conformance.Run(t, conformance.Target{
		URL: server.URL, Token: c.Token, Levels: levels,
		Gateway:      conformance.Hooks{Kill: server.Kill, Start: server.Start},
		RealExecutor: conformance.Hooks{Kill: executor.Kill, Start: executor.Start},
		Database:     conformance.Hooks{Kill: c.Database.Crash, Start: c.Database.Start},
	})
}

// checkUnderGVisor does what qilbee-conformance executor does.
func checkUnderGVisor(t *testing.T, e *cluster.Executor) {
	var identity struct {
		PublicKey  string `json:"public_key"`
		Credential string `json:"credential"`
	}
	must(0, json.Unmarshal([]byte(must(bin.Qilbeed(t.Context(), "identity", "--data", e.Dir))), &identity))
	report := conformance.CheckExecutor(t.Context(), conformance.ExecutorTarget{
		URL: e.URL, Credential: identity.Credential, PublicKey: identity.PublicKey, Isolation: "gvisor",
		Hooks: conformance.Hooks{Kill: e.Kill, Start: e.Start},
		Wipe: func(context.Context) (err error) {
			for _, file := range must(filepath.Glob(filepath.Join(e.Dir, "journal.db*"))) {
				err = errors.Join(err, os.RemoveAll(file))
			}
			return err
		},
	}, func(result conformance.Result) { t.Log(result) })
	if report.Verdict != conformance.Passed {
		t.Errorf("the verdict is %s: %s", report.Verdict, report.Summary())
	}
}
