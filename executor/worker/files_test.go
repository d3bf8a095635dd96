package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/sandbox/bwrap"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/executor/worker"
)

func fileOf(name, text string) contracts.File {
	return contracts.File{
		Name:      name,
		MediaType: "text/plain",
		Size:      int64(len(text)),
		Digest:    digest.Bytes([]byte(text)),
	}
}

func asJSON(value any) json.RawMessage { return must(json.Marshal(value)) }

// stage sends the files of a dispatch whose bytes are among some texts.
func stage(t testing.TB, w executor.FileStore, d executor.Dispatch, texts ...string) {
	t.Helper()
	missing := must(w.Stage(t.Context(), executor.Staging{
		Tenant: d.Artifact.Tenant, Operation: d.Ticket.Operation,
		Inputs: contracts.Contents(contracts.FindFiles(d.Input)), Data: contracts.Contents(d.Artifact.Files.List()),
	}))
	for _, text := range texts {
		if file := fileOf("", text); slices.Contains(missing, file.Digest) {
			must(0, w.PutFile(t.Context(), d.Ticket.Operation, file.Content(), strings.NewReader(text)))
		}
	}
}

func fetch(t *testing.T, w *worker.Worker, d executor.Dispatch, text string) error {
	file, err := w.OpenFile(t.Context(), executor.FileQuery{Ticket: d.Ticket, Digest: fileOf("", text).Digest})
	if err != nil {
		return err
	}
	defer file.Close()
	if got := must(io.ReadAll(file)); string(got) != text {
		return fmt.Errorf("the file holds %.80q", got)
	}
	return nil
}

func acknowledge(t *testing.T, w *worker.Worker, d executor.Dispatch) {
	must(0, w.Acknowledge(t.Context(), executor.Acknowledgement{Operations: []string{d.Ticket.Operation}}))
}

// filesIn lists the contents of the files that a worker keeps for calls, wherever its folder leads.
func filesIn(dir string) (texts []string) {
	for _, root := range []string{"outputs", "staged", "staged/annex/"} {
		filepath.WalkDir(dir+"/"+root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				text, _ := os.ReadFile(path)
				texts = append(texts, string(text))
			}
			return nil
		})
	}
	slices.Sort(texts)
	return texts
}

// rawHarness is a source that speaks to the worker itself.
const rawHarness = `import glob, hashlib, json, mmap, os, socket
def frame(data):
    return b'{"file":%d}\n' % len(data) + data
def named(data):
    return dict(name="out", media_type="text/plain", size=len(data), digest="sha256:" + hashlib.sha256(data).hexdigest())
def reply(frames, output):
    with open(3, "wb") as result:
        result.write(frames + b"{}\n" + json.dumps(output).encode())
    os._exit(0)
def child(frames, input):
    with socket.create_connection(("127.0.0.1", 3129)) as conn:
        conn.sendall(frames + json.dumps(dict(tool="child", input=input)).encode())
        conn.shutdown(socket.SHUT_WR)
        return json.load(conn.makefile())
def run(**given):
    `

func runs(body string) func(*executor.Dispatch) {
	return func(d *executor.Dispatch) {
		d.Artifact.Source = rawHarness + strings.ReplaceAll(body, "\n", "\n    ")
	}
}

func TestFilesReachASandboxAndComeBack(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	w := open(t, dir)
	const body = `paths = sorted(glob.glob("/files/*/*")) + ["/tool/data/table"]
print(*paths)
joined = b"".join(open(path, "rb").read() for path in paths)
reply(frame(joined) + frame(b"unnamed") + frame(b""), [named(joined), named(b""), named(b"one")])`
	d := dispatch(w, "call", "", runs(body), func(d *executor.Dispatch) {
		d.Input = asJSON(map[string]any{"a": fileOf("x/../\n.csv", "one"), "b": []any{fileOf("..", "two")}})
		d.Artifact.Files = contracts.DataFiles{"data/table": fileOf("", "three").Content()}
	})
	stage(t, w, d, "one", "two", "three")
	result := must(w.Dispatch(t.Context(), d)).Result
	want := []contracts.File{fileOf("out", "onetwothree"), fileOf("out", ""), fileOf("out", "one")}
	if !slices.Equal(result.Files, want) || result.Logs != "/files/0/x_..__.csv /files/1/file /tool/data/table\n" {
		t.Fatalf("the result is %+v, %+v", result, result.Error)
	}
	must(0, errors.Join(fetch(t, w, d, "onetwothree"), fetch(t, w, d, "")))
	if got := filesIn(dir); !slices.Equal(got, []string{"", "one", "onetwothree", "three", "two"}) {
		t.Errorf("before the acknowledgement, it keeps %q", got)
	}
	acknowledge(t, w, d)
	if got := filesIn(dir); !slices.Equal(got, []string{"three"}) {
		t.Errorf("after the acknowledgement, it keeps %q", got)
	}
}

func TestFilesAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	sandboxtest.RepeatWithoutRoot(t, "TestFilesReachASandboxAndComeBack")
}

func TestAResultNamesOnlyItsOwnFilesWithinTheLimit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	w := open(t, dir)
	const limit, invalid, secret = contracts.FailOutputLimit, contracts.FailInvalidOutput, contracts.FailSecretInOutput
	for body, want := range map[string]contracts.FailureCode{
		`reply(frame(b"a"), named(b"b"))`:                                          invalid,
		`reply(frame(b"a"), {**named(b"a"), "size": 2})`:                           invalid,
		`reply(frame(b"a"), {**named(b"a"), "name": "n" * 256})`:                   limit,
		`reply(frame(bytes(M + 1)), 0)`:                                            limit,
		`reply(frame(bytes(M)) + frame(b"a"), 0)`:                                  limit,
		`reply(b'{"file":%d}\n' % (2**63 - 1), 0)`:                                 limit,
		`reply(b"".join(frame(b"%d" % n) for n in range(257)), 0)`:                 limit,
		`reply(frame(bytes(M)) * 3, 0)`:                                            "",
		`reply(b'{"file":99}\n', 0)`:                                               contracts.FailCrashed,
		`reply(b'{"file":-1}\n', 0)`:                                               invalid,
		`os.write(3, frame(b"a")); 1 / 0`:                                          contracts.FailException,
		`data = bytes((256 << 10) - 5) + KEY; reply(frame(data), named(data))`:     secret,
		`data = KEY.hex().encode(); reply(frame(data), named(data))`:               secret,
		`reply(frame(b"a"), {**named(b"a"), "name": KEY.decode()})`:                secret,
		`reply(frame(KEY), "a file that the result does not name is simply gone")`: "",
	} {
		d := dispatch(w, body, "", runs("M, KEY = 1 << 20, os.environb[b'KEY']\n"+body), func(d *executor.Dispatch) {
			d.Profile.Limits.FileBytes, d.Secrets = 1<<20, map[string]string{"KEY": "sk-quartz-vortex"}
		})
		result := must(w.Dispatch(t.Context(), d)).Result
		var got contracts.Failure
		if result.Error != nil {
			got = *result.Error
		}
		if got.Code != want || len(result.Files) > 0 || (want == limit && !strings.Contains(got.Message, "file")) {
			t.Errorf("%s gave %+v and %v, want %q", body, got, result.Files, want)
		}
		if left := filesIn(dir); len(left) > 0 {
			t.Fatalf("%s left %.40q", body, left)
		}
	}
}

func TestACallWithoutItsFilesNeverStarts(t *testing.T) {
	t.Parallel()
	w := openWith(t, func(context.Context, executor.Call) executor.Execution { panic("it ran") })
	file := fileOf("a", "text")
	takes := func(file contracts.File) func(*executor.Dispatch) {
		return func(d *executor.Dispatch) { d.Input = asJSON(map[string]any{"file": file}) }
	}
	ships := func(path string) func(*executor.Dispatch) {
		return func(d *executor.Dispatch) { d.Artifact.Files = contracts.DataFiles{path: file.Content()} }
	}
	for name, test := range map[string]struct {
		change func(*executor.Dispatch)
		want   contracts.FailureCode
	}{
		"input":   {takes(file), contracts.FailFiles},
		"data":    {ships("table"), contracts.FailFiles},
		"outside": {ships("../table"), contracts.FailArtifactMismatch},
		"large":   {takes(contracts.File{Size: contracts.DefaultFileBytes + 1, Digest: digest.Bytes(nil)}), contracts.FailInputMismatch},
	} {
		d := dispatch(w, name, "", test.change)
		// That another tenant has the file, under the same operation's name, is no help.
		other := d
		other.Artifact.Tenant = "other"
		stage(t, w, other, "text")
		report := must(w.Dispatch(t.Context(), d))
		if report.Evidence.Outcome != contracts.OutcomeNotStarted || report.Result.Error.Code != test.want {
			t.Errorf("%s: it is %s, with %+v", name, report.Evidence.Outcome, report.Result.Error)
		}
	}
}

func TestADescribeHasItsDataFiles(t *testing.T) {
	t.Parallel()
	w := open(t, t.TempDir())
	files := contracts.DataFiles{"data/help": fileOf("", "Some help.").Content()}
	d := dispatch(w, "staged", "", func(d *executor.Dispatch) { d.Artifact.Files = files })
	request := executor.DescribeRequest{
		Tool: "tool", Profile: d.Profile, Files: files, Staged: "staged",
		Source: "def run(): pass\nrun.__doc__ = open('/tool/data/help').read()",
	}
	if _, err := w.Describe(t.Context(), request); !errors.Is(err, contracts.Unavailable) {
		t.Errorf("before its file is staged, it gives %v", err)
	}
	stage(t, w, d, "Some help.")
	if described, err := w.Describe(t.Context(), request); err != nil || described.Description != "Some help." {
		t.Errorf("got %q, %v", described.Description, err)
	}
}

func TestFilesPassBetweenChildren(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	w := open(t, dir)
	const body = `KEY, big = os.environb[b"KEY"], bytes(2 << 20)
for frames, data in (b"", b"unknown"), (frame(KEY), KEY), (frame(big), big):
    print(child(frames, dict(file=named(data)))["error"]["code"])
reply(b"", child(frame(b"made"), dict(file=named(b"made")))["output"])`
	d := dispatch(w, "parent", "", runs(body), func(d *executor.Dispatch) {
		d.Artifact.Components = []contracts.Component{{Tool: "child"}}
		d.Profile.Limits.FileBytes, d.Secrets = 1<<20, map[string]string{"KEY": "sk-quartz-vortex"}
	})
	report := must(w.Dispatch(t.Context(), d))
	if report.Request == nil || fetch(t, w, d, "made") != nil || !slices.Equal(filesIn(dir), []string{"made"}) {
		t.Fatalf("the request is %v, with the files %q; the result is %+v", report.Request, filesIn(dir), report.Result)
	}
	files := []contracts.File{fileOf("child's", "result")}
	answer := contracts.ChildAnswer{ID: "child", State: contracts.StateSucceeded, Output: asJSON(files), Files: files}
	must(0, w.Answer(t.Context(), executor.Answer{Ticket: d.Ticket, Number: 1, ChildAnswer: answer}))
	result := must(w.Status(t.Context(), executor.Query{Ticket: d.Ticket, Seen: 1, Wait: 60_000})).Result
	if !slices.Equal(result.Files, files) || result.Logs != "unknown_file\ninvalid_input\nlimit_exceeded\n" {
		t.Errorf("the files are %v, and the logs %q: %+v", result.Files, result.Logs, result.Error)
	}
	if left := filesIn(dir); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
}

func TestMappedFilesAreNotTheToolsMemory(t *testing.T) {
	t.Parallel()
	const limit = 64 << 20
	large := strings.Repeat("x", limit+16<<20)
	for _, config := range []bwrap.Config{{}, {NoCgroups: true}} {
		w := openConfig(t, worker.Config{Dir: t.TempDir(), Runner: newPython(t, builtin.Config{Bwrap: config})})
		// It drops the file from the cache, so that its own group is charged for the reading.
		const body = `file = os.open(glob.glob("/files/*/*")[0], os.O_RDONLY)
os.fsync(file); os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
maps = [mmap.mmap(file, 0, access=mmap.ACCESS_READ) for _ in range(2)]
reply(b"", [each.find(b"y") for each in maps])`
		d := dispatch(w, "call", "", runs(body), func(d *executor.Dispatch) {
			d.Profile.Limits.MemoryBytes, d.Input = limit, asJSON(map[string]any{"file": fileOf("large", large)})
		})
		stage(t, w, d, large)
		report := must(w.Dispatch(t.Context(), d))
		if peak := *report.Evidence.Usage.MaxRSSBytes; report.Result.Error != nil || peak < 1<<20 || peak > limit/2 {
			t.Errorf("%+v: its peak is %d, and its error %+v", config, peak, report.Result.Error)
		}
	}
}

// writer is a runner that returns a file with its source in it. One whose source is "hang" waits to be stopped first.
func writer(ctx context.Context, call executor.Call) executor.Execution {
	text := call.Artifact.Source
	call.WriteFile(strings.NewReader(text), int64(len(text)))
	if text == "hang" {
		call.Log([]byte("written"))
		<-ctx.Done()
	}
	return executor.Execution{Stopped: ctx.Err() != nil, Result: contracts.Result{Output: asJSON(fileOf("a", text))}}
}

func write(t *testing.T, w *worker.Worker, operation, text string) (executor.Dispatch, contracts.Report) {
	d := dispatch(w, operation, "", func(d *executor.Dispatch) { d.Artifact.Source = text })
	if text == "hang" {
		d.Wait = 0
		defer w.Events(t.Context(), executor.EventQuery{Ticket: d.Ticket, Wait: 60_000})
	}
	return d, must(w.Dispatch(t.Context(), d))
}

func TestACrashLeavesOnlyTheFilesOfUnacknowledgedResults(t *testing.T) {
	t.Parallel()
	dir, copied := t.TempDir(), t.TempDir()
	w := openConfig(t, worker.Config{Dir: dir, Runner: runnerFunc(writer)})
	kept, _ := write(t, w, "kept", "kept")
	stored, _ := write(t, w, "stored", "stored")
	running, _ := write(t, w, "running", "hang")
	// The copy is of a crash between an acknowledgement and the removal of its files, with another call running.
	must(0, os.CopyFS(copied+"/outputs", os.DirFS(dir+"/outputs")))
	acknowledge(t, w, stored)
	acknowledge(t, w, running) // which is too early, and so ignored
	if got := filesIn(dir); !slices.Equal(got, []string{"hang", "kept"}) {
		t.Errorf("it keeps %q", got)
	}
	must(0, exec.Command("cp", "-a", dir+"/.", copied).Run())
	must(w.Cancel(t.Context(), executor.Query{Ticket: running.Ticket, Wait: 60_000}))
	if got := filesIn(dir); !slices.Equal(got, []string{"kept"}) {
		t.Errorf("after a cancel, it keeps %q", got)
	}

	w = openConfig(t, worker.Config{Dir: copied, Runner: runnerFunc(writer)})
	if got := filesIn(copied); !slices.Equal(got, []string{"kept"}) || fetch(t, w, kept, "kept") != nil {
		t.Errorf("after a crash, it keeps %q", got)
	}
	acknowledge(t, w, kept)
	if got := filesIn(copied); len(got) > 0 {
		t.Errorf("at last it keeps %q", got)
	}
}

func TestAFileHasOneReaderAtATime(t *testing.T) {
	t.Parallel()
	w := openWith(t, writer)
	d, _ := write(t, w, "call", "text")
	first := must(w.OpenFile(t.Context(), executor.FileQuery{Ticket: d.Ticket, Digest: fileOf("", "text").Digest}))
	if err := fetch(t, w, d, "text"); !errors.Is(err, contracts.Overloaded) {
		t.Errorf("a second reader got %v", err)
	}
	must(0, errors.Join(first.Close(), fetch(t, w, d, "text")))
	_, err := w.OpenFile(t.Context(), executor.FileQuery{Ticket: d.Ticket, Digest: "../../journal.db"})
	if !errors.Is(err, contracts.NotFound) {
		t.Errorf("a path in place of a digest got %v", err)
	}
}

func TestAFullDiskIsNotTheToolsFault(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=24m"); err != nil {
		t.Skipf("a small disk needs the right to mount one: %v", err)
	}
	t.Cleanup(func() { syscall.Unmount(dir, syscall.MNT_DETACH) })
	w := openConfig(
		t,
		worker.Config{Dir: dir, Runner: runnerFunc(func(ctx context.Context, call executor.Call) executor.Execution {
			call.Artifact.Source = strings.Repeat("x", len(call.Artifact.Source)<<20)
			return writer(ctx, call)
		})},
	)
	_, report := write(t, w, "large", "twelve MiB..")
	if fault := report.Result.Error; fault == nil || fault.Code != contracts.FailStorage || len(filesIn(dir)) > 0 {
		t.Errorf("the error is %+v, and it keeps %d files", fault, len(filesIn(dir)))
	}
	if _, report := write(t, w, "small", "1"); len(report.Result.Files) != 1 {
		t.Errorf("the next call gave %+v", report.Result.Error)
	}
}

func TestProgressGoesOnPastTheLimitOnLogs(t *testing.T) {
	t.Parallel()
	w := open(t, t.TempDir())
	const body = `os.write(1, b"a"); os.write(1, b'\0qilbee-progress {"done":1}\n'); print("b" * 100_000)
for n in range(20_000): os.write(2, b'\0qilbee-progress {"done":%d}\n' % (n + 1))
os.read(os.pipe()[0], 1)`
	d := dispatch(w, "call", "", runs(body), noWait)
	must(w.Dispatch(t.Context(), d))
	q, logs := executor.EventQuery{Ticket: d.Ticket, Wait: 60_000}, ""
	for done := false; !done; {
		news := must(w.Events(t.Context(), q))
		logs += news.Logs
		q.LogBytes, q.Updates, done = len(
			logs,
		), news.Updates, !news.Held ||
			(news.Progress != nil && news.Progress.Done == 20_000)
	}
	result := must(w.Cancel(t.Context(), executor.Query{Ticket: d.Ticket, Wait: 60_000})).Result
	if logs != "a"+strings.Repeat("b", contracts.MaxLogBytes-1) ||
		result.Logs != logs+"\n[logs cut at the limit of 64 KiB]\n" {
		t.Errorf("it showed %d bytes, of %d", len(logs), len(result.Logs))
	}
}
