package e2e_test

import (
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance"
	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
)

// This is the deployment guide's split of roles, behind the proxy configuration that it names.
func TestConformanceOverProcesses(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, bin, "")
	api := c.Serve("QILBEED_ROLES=api")
	first := c.Serve("QILBEED_ROLES=gateway")
	second := c.Serve("QILBEED_ROLES=gateway")
	servers := []*cluster.Server{api, first, second, c.Serve("QILBEED_ROLES=worker")}
	executor := c.AddExecutor("real", servers)
	c.Qilbee(api, "", "profile", "create", "standard", "--default")
	proxy := c.StartProxy(
		"../../refserver/deploy/proxy/haproxy.cfg",
		map[string]*cluster.Server{"api-1": api, "gateway-1": first, "gateway-2": second},
	)

	each := func(step func(*cluster.Server, context.Context) error) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			for _, server := range servers {
				err = errors.Join(err, step(server, ctx))
			}
			return err
		}
	}
	// The proxy's view lags, so it is asked only once every server is ready.
	thenReady := func(start func(context.Context) error) func(context.Context) error {
		return func(ctx context.Context) error {
			err := start(ctx)
			notReady := func(s *cluster.Server) bool { return statusOf(s.URL+"/readyz") != http.StatusOK }
			for err == nil && (slices.ContainsFunc(servers, notReady) || !proxy.Ready()) {
				time.Sleep(50 * time.Millisecond)
				err = ctx.Err()
			}
			return err
		}
	}
	conformance.Run(t, conformance.Target{
		URL:       proxy.URL,
		Transport: proxy.Transport,
		Token:     c.Token,
		Levels: []conformance.Level{
			conformance.Core, conformance.Python, conformance.Paired, conformance.Composition,
			conformance.Development, conformance.Learning, conformance.MCP, conformance.Files, conformance.Effects,
		},
		Gateway: conformance.Hooks{
			Kill:  each((*cluster.Server).Kill),
			Start: thenReady(each((*cluster.Server).Start)),
		},
		RealExecutor: conformance.Hooks{Kill: executor.Kill, Start: executor.Start},
		Database:     conformance.Hooks{Kill: c.Database.Crash, Start: thenReady(c.Database.Start)},
	})
}

func TestConformanceProgram(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", cluster.FreePort())
	const command = "%s/qilbeed dev --node none --runsc none --data data --listen %s >>log 2>&1 & echo $! >pid"
	start := fmt.Sprintf(command, bin, address)
	const kill = "kill -9 $(cat pid)"
	shell := func(line string) error {
		cmd := exec.Command("sh", "-c", line)
		cmd.Dir = dir
		return cmd.Run()
	}
	must(0, shell(start))
	defer shell(kill)
	var config client.Config
	sandboxtest.Eventually(t, "dev has started", func() bool {
		config, _ = client.ReadConfig(filepath.Join(dir, "data", client.ConfigFile))
		return config.Token != ""
	})

	for name, test := range map[string]struct {
		token, args string
		hooks       []string
		status      int
		want        map[string]conformance.Status
	}{
		"shell hooks": {config.Token, "--only replay-after-restart", []string{"--kill-gateway", kill, "--start-gateway", start}, 3,
			map[string]conformance.Status{"replay-after-restart": conformance.Passed, "input-fidelity": conformance.Skipped}},
		"no hooks": {config.Token, "--only replay-after-restart,input-fidelity", nil, 3,
			map[string]conformance.Status{"replay-after-restart": conformance.Skipped, "input-fidelity": conformance.Passed}},
		"a hook that does nothing": {config.Token, "--only replay-after-restart --patience 5s", []string{"--kill-gateway", "true", "--start-gateway", "true"}, 2,
			map[string]conformance.Status{"replay-after-restart": conformance.HarnessError}},
		"a wrong key":      {"wrong", "", nil, 2, map[string]conformance.Status{"input-fidelity": conformance.HarnessError}},
		"an unknown level": {config.Token, "--level nothing", nil, 2, nil},
	} {
		program := exec.Command(filepath.Join(string(bin), "qilbee-conformance"), slices.Concat(
			[]string{"--url", config.URL, "--json", "--junit", "junit.xml"}, strings.Fields(test.args), test.hooks)...)
		program.Dir, program.Env = dir, append(os.Environ(), "QILBEE_TOKEN="+test.token)
		output, _ := program.Output()
		var report conformance.Report
		var junit struct {
			Errors int `xml:"errors,attr"`
		}
		must(0, errors.Join(
			json.Unmarshal(output, &report), xml.Unmarshal(must(os.ReadFile(filepath.Join(dir, "junit.xml"))), &junit),
		))
		if status := program.ProcessState.ExitCode(); status != test.status || report.Verdict == conformance.Passed ||
			junit.Errors == 0 {
			t.Errorf("%s: status %d, verdict %s, and %d errors in JUnit", name, status, report.Verdict, junit.Errors)
		}
		for check, want := range test.want {
			if got := report.Results[slices.IndexFunc(report.Results, func(r conformance.Result) bool { return r.Name == check })]; got.Status != want {
				t.Errorf("%s: %v, want %s", name, got, want)
			}
		}
	}
}
