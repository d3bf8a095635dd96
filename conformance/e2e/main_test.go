// Package e2e_test runs the built programs as real processes.
package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/programs"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

var bin programs.Bin

func TestMain(m *testing.M) {
	bin = must(programs.Build(context.Background()))
	defer os.RemoveAll(string(bin))
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// long is a wait that no test expects to run out.
const long = 2 * time.Minute

// script is a tool that runs its input.
const script = `import os
def script(code=""):
    names = {"os": os, "value": None}
    exec(code, names)
    return names["value"]
`

func running(code string, wait time.Duration) contracts.CallRequest {
	return contracts.CallRequest{
		Tool:   "script",
		Input:  must(json.Marshal(map[string]string{"code": code})),
		WaitMS: new(wait.Milliseconds()),
	}
}

// shipScript releases the script tool under a profile whose time limit no test meets.
func shipScript(t *testing.T, c *client.Client) {
	runtime := must(client.Collect(c.Executors(t.Context())))[0].Runtime
	spec := contracts.ProfileSpec{Runtime: runtime, Limits: contracts.Limits{WallMS: 300_000}}
	must(c.CreateProfile(t.Context(), "patient", contracts.ProfileRequest{Spec: spec, Default: true}))
	qilbeetest.Ship(t, c, "script", script, `{"input": {}, "expected": null}`)
}

// holdCall starts a call that runs until its marker is lowered.
func holdCall(t *testing.T, c *client.Client, id string) (sandboxtest.Marker, contracts.CallRequest) {
	marker := sandboxtest.NewMarker()
	request := running("value = "+marker.Raise()+".wait()", 0)
	must(c.Call(t.Context(), id, request))
	sandboxtest.Eventually(t, "the tool is running", marker.Raised)
	request.WaitMS = new(long.Milliseconds())
	return marker, request
}

type dev struct {
	programs.Dev
	*client.Client
}

func pythonDev(ctx context.Context, log io.Writer, data string, args ...string) (programs.Dev, error) {
	return bin.Dev(ctx, log, data, programs.PythonOnly(args...)...)
}

func startDev(t *testing.T, data string, args ...string) dev {
	t.Helper()
	server := must(pythonDev(context.Background(), t.Output(), data, args...))
	t.Cleanup(func() { server.Stop(syscall.SIGTERM) })
	return dev{server, must(client.New(server.Config))}
}

// executor returns the process ID of dev's only child, or 0.
func (d dev) executor() int {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", d.Cmd.Process.Pid))) {
		if children, _ := os.ReadFile(path); len(children) > 0 {
			return must(strconv.Atoi(strings.Fields(string(children))[0]))
		}
	}
	return 0
}

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}
