package node_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
)

// values is one source for most tests, which is so compiled once.
func values(t *testing.T) *rig {
	r := newRig(t, "values.ts", testdata("values.ts"))
	r.artifact.Modules = contracts.Modules{"lib/check.ts": testdata("check.ts")}
	return r
}

func TestArgumentsAndResults(t *testing.T) {
	r := values(t)
	r.wantOutput(r.call("add", `{"a": 9007199254740993}`), `9007199254740994`)
	r.wantOutput(r.call("identity", `{"n": 0.12345678901234568}`), `0.12345678901234568`)
	r.wantFailure(
		r.call("identity", `{"n": 9007199254740993.0}`),
		contracts.FailInvalidInput,
		"input.n would be rounded",
	)
	r.wantOutput(
		r.call("joined", `{"separator": "12345678901234567890", "words": ["a", "b"]}`),
		`"a12345678901234567890b"`,
	)
	const input = `{"tags": ["a"], "sizes": {"x": 1}, "link": "https://example.com/a",
		"events": [{"kind": "note", "at": "2026-01-31"}, {"kind": "alarm", "at": "%s"}]}`
	r.wantOutput(r.call("converted", fmt.Sprintf(input, "2026-01-31")), `[true,"bigint","example.com",[false,true]]`)
	r.wantFailure(
		r.call("converted", fmt.Sprintf(input, "2026-02-30")),
		contracts.FailInvalidInput,
		"input.events[1].at",
	)
	r.wantOutput(r.call("assorted", `{}`), `[{"1152921504606846976":[1180591620717411303424],`+
		`"__proto__":"1970-01-01T00:00:00.000Z"},[1,null],"own",{},{},[0.5],1152921504606846976]`)
}

func TestFailures(t *testing.T) {
	r := values(t)
	for how, want := range map[string]contracts.Failure{
		"nan":      {Code: contracts.FailInvalidOutput, Message: `output.rows[0]["a b"] is NaN`},
		"cycle":    {Code: contracts.FailInvalidOutput, Message: "output.inner[0] contains itself"},
		"deep":     {Code: contracts.FailInvalidOutput, Message: "limit of 128 levels"},
		"endless":  {Code: contracts.FailOutputLimit},
		"reject":   {Code: contracts.FailException, Message: "RangeError: unheard"},
		"exit":     {Code: contracts.FailException, Message: "process.exit(0) was called"},
		"hang":     {Code: contracts.FailException, Message: "nothing is left to settle"},
		"write":    {Code: contracts.FailException, Message: "can write only in /tmp"},
		"data":     {Code: contracts.FailException, Message: `list it in files = ["t.txt"]`},
		"alias":    {Code: contracts.FailException, Message: "imported from values.ts\nThe paths in tsconfig.json"},
		"required": {Code: contracts.FailException, Message: "- values.ts\nThe paths in tsconfig.json"},
	} {
		r.wantFailure(r.call("wrong", `{"how": "`+how+`"}`), want.Code, want.Message)
	}

	fault := r.wantFailure(r.call("wrong", `{"how": "throw"}`), contracts.FailException, "NegativeError: below zero")
	const trace = `NegativeError: below zero
    at check (lib/check.ts:8:20)
    at wrong (values.ts:47:26)
Caused by: Uncaught 'a test'
`
	if fault.Traceback != trace || !slices.Equal(fault.Exception, []string{"NegativeError", "RangeError", "Error"}) {
		t.Errorf("got %v\n%s", fault.Exception, fault.Traceback)
	}
	fault = r.wantFailure(r.call("wrong", `{"how": "quote"}`), contracts.FailException, "at input")
	if fault.Traceback != fault.Message+"\n    at wrong (values.ts:48:25)\n" {
		t.Errorf("a message's text is repeated as a frame:\n%s", fault.Traceback)
	}
}

func TestOnlyWhatIsKeptCountsAsMemory(t *testing.T) {
	r := values(t)
	r.wantOutput(r.call("identity", `{"n": 1}`), `1`) // the compiler needs more than the limit below
	r.profile.Limits.MemoryBytes = 192 << 20
	r.wantOutput(r.call("garbage", `{}`), `40000`)
	r.wantFailure(r.call("wrong", `{"how": "heap"}`), contracts.FailMemoryLimit, "")
	r.wantFailure(r.call("wrong", `{"how": "array"}`), contracts.FailMemoryLimit, "")
}

func TestNoLogIsLostAtExit(t *testing.T) {
	r := values(t)
	var logs []byte
	var reports []contracts.Progress
	call := r.newCall("chatty", `{}`)
	call.Log = func(piece []byte) { logs = append(logs, piece...) }
	call.Progress = func(p contracts.Progress) { reports = append(reports, p) }
	r.wantOutput(r.run(call), `null`)
	if string(logs) != "a demo\n"+strings.Repeat(strings.Repeat("x", 999)+"\n", 300)+"last\n" {
		t.Errorf("got %d bytes of logs: %.200s", len(logs), logs)
	}
	if len(reports) != 1 || reports[0].Message != "half" {
		t.Errorf("got %v", reports)
	}
}

func TestTheClockAndTheEnvironment(t *testing.T) {
	r := values(t)
	r.profile.TimeZone = "Asia/Tokyo"
	call := r.newCall("surroundings", `{}`)
	call.Now, call.Secrets = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC), map[string]string{"TOKEN": "hush"}
	call.Environment = map[string]string{"TOKEN": "hush", executor.InvocationIDVariable: "order-1"}
	r.wantOutput(r.run(call), `["2020-01-02T03:04:05.000Z",30,12,"hush","order-1",true]`)

	program, release, err := r.runner.Program(t.Context(), call, nil) // it has been compiled
	check(err)
	defer release()
	if shown := fmt.Sprint(program.Command, program.Environment); !program.Waits ||
		strings.Contains(shown, "hush") || strings.Contains(shown, "order-1") {
		t.Errorf("it cannot be started ahead: %s", shown)
	}
}

func fileOf(name, mediaType, content string) contracts.File {
	sum := digest.Bytes([]byte(content))
	return contracts.File{Name: name, MediaType: mediaType, Size: int64(len(content)), Digest: sum}
}

func TestFiles(t *testing.T) {
	r, dir := values(t), filepath.Join(scratch, "files") // a sandbox's user can enter it
	check(os.Mkdir(dir, 0o755))
	defer os.RemoveAll(dir)
	local := func(name, content string) []executor.LocalFile {
		path := filepath.Join(dir, filepath.Base(name))
		check(os.WriteFile(path, []byte(content), 0o444))
		return []executor.LocalFile{{File: fileOf(name, "text/csv", content), Path: path}}
	}
	stored := must(json.Marshal(fileOf("in.csv", "text/csv", "1,2")))
	call := r.newCall("files", fmt.Sprintf(`{"stored": %s, "bytes": %[1]s, "inline": {"base64": "aGk="}}`, stored))
	call.Local = executor.LocalFiles{Inputs: local("in.csv", "1,2"), Data: local("data/rates.csv", "7"), LinkDir: dir}
	r.wantOutput(r.run(call), fmt.Sprintf(`{"stored":%s,"bytes":%[1]s,"out.txt":%s,"page":%s,"k.pem":%s}`, stored,
		must(json.Marshal(fileOf("out.txt", "text/plain", "in.csv 1,2 3 hi 77"))),
		must(json.Marshal(fileOf("page.pdf", "application/pdf", "%PDF-1"))),
		must(json.Marshal(fileOf("k.pem", "application/octet-stream", "k")))))
}

// serveChildren has two children: echo gives its input back, and any other fails.
func serveChildren(ctx context.Context, listener net.Listener, _ executor.Pause) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		sent, _ := io.ReadAll(conn)
		var request contracts.ChildRequest
		_ = json.Unmarshal(bytes.TrimPrefix(sent, []byte("{\"file\":3}\nabc")), &request) // or else the child fails
		answer := contracts.ChildAnswer{State: contracts.StateSucceeded, Output: request.Input}
		if request.Tool != "echo" {
			fault := &contracts.Failure{Message: "KeyError: 1", Exception: []string{"KeyError"}}
			answer = contracts.ChildAnswer{State: contracts.StateFailed, Error: fault}
		}
		_, _ = conn.Write(must(json.Marshal(answer)))
		conn.Close()
	}
}

func TestChildren(t *testing.T) {
	r := values(t)
	call := r.newCall("parent", `{}`)
	r.wantFailure(r.run(call), contracts.FailException, "echo cannot be called here")
	call.Services = map[netip.AddrPort]executor.Service{
		executor.Loopback(executor.ChildrenPort): {Serve: serveChildren},
	}
	r.wantOutput(r.run(call), `[true,18446744073709551617,3,["child broken failed: KeyError: 1",["KeyError"]]]`)
}
