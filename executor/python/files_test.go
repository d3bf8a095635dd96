package python_test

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
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/contracts/schema"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/qilbee/artifact"
)

// disk does a worker's part for files: it gives a call those that it names, and takes the frames that it sends.
type disk struct {
	*testing.T
	dir  string
	data []executor.LocalFile

	mu       sync.Mutex
	frames   int
	progress []contracts.Progress
}

func newDisk(t *testing.T) *disk {
	t.Helper()
	dir, err := os.MkdirTemp("", "files") //nolint:usetesting // a sandbox's user cannot enter t.TempDir
	if err == nil {
		t.Cleanup(func() { os.RemoveAll(dir) })
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &disk{T: t, dir: dir}
}

func (d *disk) path(sum digest.Digest) string {
	return filepath.Join(d.dir, sum.Hex())
}

func (d *disk) put(name, content string) executor.LocalFile {
	file := contracts.File{
		Name:      name,
		MediaType: "x/given",
		Size:      int64(len(content)),
		Digest:    digest.Bytes([]byte(content)),
	}
	if err := os.WriteFile(d.path(file.Digest), []byte(content), 0o644); err != nil {
		d.Error(err)
	}
	return executor.LocalFile{File: file, Path: d.path(file.Digest)}
}

// upload returns the JSON of a new file.
func (d *disk) upload(name, content string) string {
	encoded, _ := json.Marshal(d.put(name, content).File)
	return string(encoded)
}

func (d *disk) write(content io.Reader, size int64) (contracts.Content, error) {
	read, err := io.ReadAll(content)
	if int64(len(read)) != size {
		d.Errorf("a frame of %d bytes has %d", size, len(read))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.frames++
	return d.put("", string(read)).Content(), err
}

func (d *disk) read(file contracts.File) []byte {
	d.Helper()
	content, err := os.ReadFile(d.path(file.Digest))
	if err != nil || int64(len(content)) != file.Size {
		d.Errorf("%+v was not sent: %v", file, err)
	}
	return content
}

func (d *disk) callOf(tool pushed, input string) executor.Call {
	d.frames, d.progress = 0, nil
	local := executor.LocalFiles{Data: d.data, LinkDir: d.dir}
	for _, file := range contracts.FindFiles([]byte(input)) {
		local.Inputs = append(local.Inputs, executor.LocalFile{File: file, Path: d.path(file.Digest)})
	}
	return executor.Call{
		Artifact: tool.artifact, Profile: tool.profile, Input: []byte(input), Local: local, WriteFile: d.write,
		Progress: func(p contracts.Progress) { d.progress = append(d.progress, p) },
	}
}

// call holds the input and the output to the tool's schemas.
func (d *disk) call(tool pushed, input string) executor.Execution {
	d.Helper()
	if err := tool.admit(input); err != nil {
		d.Fatal(err)
	}
	e, err := tool.python.Call(d.Context(), d.callOf(tool, input))
	if err != nil {
		d.Fatal(err)
	}
	if e.Result.Error == nil {
		compiled, err := schema.Compile("the output schema", tool.artifact.OutputSchema)
		if err == nil {
			err = compiled.Validate("the output", e.Result.Output)
		}
		if err != nil {
			d.Errorf("%s: %v", tool.artifact.Function, err)
		}
	}
	return e
}

// expect compares an output in which each file reads <NAME TYPE START>. START is its first bytes, with
// a dot for each that is not printable.
func (d *disk) expect(e executor.Execution, want string) {
	d.Helper()
	got := string(e.Result.Output)
	for _, file := range contracts.FindFiles(e.Result.Output) {
		start := d.read(file)
		start = start[:min(len(start), 4)]
		for i, b := range start {
			if b < ' ' || b > '~' {
				start[i] = '.'
			}
		}
		encoded, _ := json.Marshal(file)
		got = strings.ReplaceAll(got, string(encoded), fmt.Sprintf("<%s %s %s>", file.Name, file.MediaType, start))
	}
	if got != want {
		d.Errorf("the output is\n%.900s\nwant\n%s\nerror: %+v\nlogs: %s", got, want, e.Result.Error, e.Result.Logs)
	}
}

const fileHelpers = `
import dataclasses, gzip, io, os, subprocess, tempfile, zipfile
from pathlib import Path
def saved(name, content=b"abc"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
    return Path(name)
def unflushed(file, content=b"abc"):
    file.write(content)
    return file
def closed(file):
    with file: return unflushed(file)
def linked(target, name):
    os.symlink(target, name)
    return Path(name)
def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names: archive.writestr(name, "abc")
    return buffer
@dataclasses.dataclass
class Report:
    scan: bytes
def run(code: str): return eval(code)
`

func code(expression string) string {
	encoded, _ := json.Marshal(map[string]string{"code": expression})
	return string(encoded)
}

func TestResultsBecomeFiles(t *testing.T) {
	t.Parallel()
	d, tool := newDisk(t), newRig(t, bestAvailable).push(fileHelpers)
	const (
		abc  = "application/octet-stream abc>"
		xlsx = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
	)
	for _, test := range []struct {
		result, want string
		frames       int
	}{
		{`b""`, `<file.bin application/octet-stream >`, 1},
		{
			`[b"abc", bytearray(b"abd"), memoryview(b"a-b-c")[::2]]`,
			`[<file.bin ` + abc + `,<file-2.bin application/octet-stream abd>,<file.bin ` + abc + `]`, 2,
		},
		{
			`{"chart": b"\x89PNG\r\n", "a/b.csv": b"1,2", "../?": b"%PDF-", "r": Report(b"abc")}`,
			`{"chart":<chart.png image/png .PNG>,"a/b.csv":<b.csv text/csv 1,2>,"../?":<file.pdf application/pdf %PDF>,` +
				`"r":{"scan":<scan.bin ` + abc + `}}`, 4,
		},
		{`{"fw.bin": b"abc", "v1.2": b"abc"}`, `{"fw.bin":<fw.bin ` + abc + `,"v1.2":<file.bin ` + abc + `}`, 1},
		{`zipped("[Content_Types].xml", "xl/workbook.xml")`, `<file.xlsx ` + xlsx + ` PK..>`, 1},
		{`saved("out/É.CSV"), saved("/dev/shm/b")`, `[<É.CSV text/csv abc>,<b ` + abc + `]`, 1},
		{`saved(os.fsdecode(b"\xff.txt"))`, `<?.txt text/plain abc>`, 1},
		{`saved("a.txt") and os.scandir()`, `[<a.txt text/plain abc>]`, 1},
		{`(saved("a.txt", b"%d" % n) for n in range(2))`, `[<a.txt text/plain 0>,<a.txt text/plain 1>]`, 2},
		{`[saved("big", b"x" * 3_000_001)] * 2`, `[<big application/octet-stream xxxx>,<big application/octet-stream xxxx>]`, 1},
		{`Path(__file__)`, `<tool.py text/x-python .imp>`, 1},
		{`unflushed(io.BytesIO())`, `<file.bin ` + abc, 1},
		{`unflushed(open("a.txt", "wb"))`, `<a.txt text/plain abc>`, 1},
		{`closed(open("a.txt", "wb"))`, `<a.txt text/plain abc>`, 1},
		{`[unflushed(open("a.txt", mode), "abc") for mode in ("w", "w+")]`, `[<a.txt text/plain abc>,<a.txt text/plain abc>]`, 1},
		{`(file := open(saved("a.txt"), "a")).close() or file`, `<a.txt text/plain abc>`, 1},
		{`unflushed(tempfile.TemporaryFile())`, `<file.bin ` + abc, 1},
		{`unflushed(tempfile.NamedTemporaryFile("w", suffix=".csv"), "abc")`, `<file.csv text/csv abc>`, 1},
		{`closed(tempfile.NamedTemporaryFile(suffix=".csv", delete=False))`, `<file.csv text/csv abc>`, 1},
		{`[unflushed(tempfile.SpooledTemporaryFile(n)) for n in (1, 9)]`, `[<file.bin ` + abc + `,<file.bin ` + abc + `]`, 1},
		{`gzip.open(saved("a.gz", gzip.compress(b"abc")))`, `<file.bin ` + abc, 1},
		{`zipfile.ZipFile(zipped("in/a.txt")).open("in/a.txt")`, `<a.txt text/plain abc>`, 1},
		{`open(saved("a.txt"))`, `["abc"]`, 0},
		{`b"abc" if os.fork() and os.wait() else b"twin"`, `<file.bin ` + abc, 1},
	} {
		d.expect(d.call(tool, code(test.result)), test.want)
		if d.frames != test.frames {
			t.Errorf("%s sent %d frames, want %d", test.result, d.frames, test.frames)
		}
	}
}

func TestOnlyTheCallsRegularFilesAreTaken(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	d, tool := newDisk(t), r.push(fileHelpers)
	for result, says := range map[string]string{
		`{"a": [b"", Path("gone")]}`:                  "output['a'][1] is 'gone', which does not exist",
		`Path("/etc/mime.types")`:                     "outside the call's own folders",
		`Path("/tmp/../etc/mime.types")`:              "outside the call's own folders",
		`open("/etc/mime.types", "rb")`:               "outside the call's own folders",
		`linked(saved("a"), "b")`:                     "'/tmp/b' is a link",
		`linked("/etc", "b") / "mime.types"`:          "'/tmp/b' is a link",
		`linked("/usr/bin", "b") / ".." / saved("a")`: "'/tmp/b' is a link",
		`Path()`:                      "is a folder: return its files in a list",
		`os.mkfifo("p") or Path("p")`: "is a pipe",
		`subprocess.Popen("true", stdout=-1).stdout`: "is a pipe",
		`open("/dev/zero", "rb")`:                    "is a device",
		`closed(io.BytesIO())`:                       "is a closed BytesIO: leave it open",
		`closed(tempfile.NamedTemporaryFile())`:      "does not exist",
		`gzip.open("a.gz", "wb")`:                    "close it, and return its Path",
		`Path("a\0")`:                                "cannot be made a file",
		`{Path("a"): 1}`:                             "has a key of type PosixPath",
	} {
		r.expectFailure(d.call(tool, code(result)), contracts.FailInvalidOutput, says)
	}

	r.profile.Limits.FileBytes = 1 << 20
	e := d.call(tool, code(`b"x" * 600_000, saved("a", b"y" * 600_001)`))
	r.expectFailure(e, contracts.FailOutputLimit, "has 1200001 bytes of files, over the limit of 1 MiB")
	if d.frames != 1 {
		t.Errorf("%d frames were sent, want only the one that fits", d.frames)
	}
}

func TestAFileThatChangesSizeSpoilsNoFrame(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	d, tool := newDisk(t), r.push(`
import os, pathlib
def run(size: int):
    pathlib.Path("a").write_bytes(bytes(3 << 20))
    read = os.preadv
    os.preadv = lambda *args: (read(*args), os.truncate("a", size))[0]
    return pathlib.Path("a")`)
	for _, input := range []string{`{"size": 5}`, `{"size": 4000000}`} {
		r.expectFailure(d.call(tool, input), contracts.FailInvalidOutput, "changed size as it was read")
	}
}

func TestStoredFilesAsArguments(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	d, tool := newDisk(t), r.push(`
import io, shutil, typing
from pathlib import Path
def run(path: Path, blob: bytes, stream: typing.BinaryIO, memory: io.BytesIO, loose: dict, do: str):
    return eval(do)`)
	a, b := d.upload("a.csv", "one"), d.upload("b", "two")
	call := func(do string) executor.Execution {
		const format = `{"path": %s, "blob": %s, "stream": %[1]s, "memory": {"text": "3"}, "loose": %[2]s, "do": %q}`
		return d.call(tool, fmt.Sprintf(format, a, b, do))
	}
	d.expect(call("str(path), path.read_text(), blob.decode(), stream.read().decode(), memory.getvalue().decode()"),
		`["/tmp/files/1/a.csv","one","two","one","3"]`)

	r.expectOutput(call("path, path.resolve(), blob, stream, loose"), fmt.Sprintf("[%s,%[1]s,%s,%[1]s,%[2]s]", a, b))
	if d.frames != 0 {
		t.Errorf("returning its arguments sent %d frames", d.frames)
	}
	d.expect(call("(out := path.with_suffix('.txt')).write_text('new') and out"), `<a.txt text/plain new>`)
	d.expect(call("path.rename('c.json')"), `<c.json application/json one>`)
	d.expect(call("open(path, 'a').write('!') and path"), `<a.csv text/csv one!>`)

	a = d.upload("a.csv", strings.Repeat("x", 1<<20+1))
	if err := os.Chmod(d.path(contracts.FindFiles([]byte(a))[0].Digest), 0o444); err != nil { // as a worker stages it
		t.Fatal(err)
	}
	r.expectOutput(call("path"), a)
	r.expectOutput(call("path.with_suffix('.txt').write_text('new')"), "3")
	r.expectOutput(call("__import__('tarfile').open('a.tar', 'w').gettarinfo(path).size"), "1048577")
	r.expectOutput(call("Path(shutil.copy(path, 'copy')).write_text('new')"), "3")
	r.expectFailure(call("path / '../../../etc/mime.types'"), contracts.FailInvalidOutput, "outside the call's own")
	r.expectFailure(call("path.write_text('')"), contracts.FailException, "File arguments and data files are read-only")
}

func TestFileSchemas(t *testing.T) {
	t.Parallel()
	now := newRig(t, bestAvailable).push(`
from pathlib import Path
from typing import IO, Annotated
def run(a: Annotated[Path, "The sales"], b: bytes | int, c: list[bytes | None], d: IO[bytes]) -> dict[str, Path]: ...
`).artifact.Signature
	if !bytes.Contains(now.InputSchema, []byte(`"The sales. A file: `)) ||
		!bytes.Contains(now.OutputSchema, []byte(`"required":["name","media_type","size","digest"]`)) {
		t.Errorf("the schemas are %s and %s", now.InputSchema, now.OutputSchema)
	}

	const inline = `{"type": "object", "properties": {"name": {"type": "string"}, %q: {"type": "string"}},
		"required": [%[1]q], "additionalProperties": false}`
	forms := `{"type": "string"},` + fmt.Sprintf(inline, "base64") + "," + fmt.Sprintf(inline, "text")
	released := contracts.Signature{
		InputSchema: fmt.Appendf(
			nil,
			`{"type": "object", "required": ["a", "b", "c", "d"], "additionalProperties": false,
			"properties": {"a": {"anyOf": [%s]}, "b": {"anyOf": [%[1]s, {"type": "integer"}]},
			"c": {"type": "array", "items": {"anyOf": [%[1]s, {"type": "null"}]}}, "d": {}}}`,
			forms,
		),
		OutputSchema: []byte(`{"type": "object"}`),
	}
	if breaks := artifact.Breaks(released, now); breaks != nil {
		t.Errorf("the schemas break those of the released harness: %v", breaks)
	}
}

func TestACommandTakesAndMakesFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	d, tool := newDisk(t), r.pushCommand(`"Joins files."
import os, sys, tempfile
from pathlib import Path
stored, inline, edited, out = map(Path, sys.argv[1:])
out.parent.mkdir()
out.write_text(stored.read_text() + inline.read_text())
edited.write_text("4")
stored.with_suffix(".log").write_text("log")
tempfile.mkstemp(), Path(".cache").touch(), os.symlink(out, "link")
`)
	d.expect(
		d.call(
			tool,
			`{"args": [`+d.upload("a.csv", "1")+`, {"text": "2"}, {"name": "c.txt", "text": "3"}, "out/all.csv"]}`,
		),
		`{"stdout":"","stderr":"","files":{"files/1/a.log":<a.log text/plain log>,"files/3/c.txt":<c.txt text/plain 4>,`+
			`"out/all.csv":<all.csv text/csv 12>}}`,
	)
}

func TestArchivesHaveTheContentOfArgumentsAndData(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	d, tool := newDisk(t), r.pushCommand(`"Archives."
import os, subprocess, sys, tarfile
os.symlink("ref.csv", "own")
paths = [*sys.argv[1:], "ref.csv"]
with tarfile.open(".a", "w") as archive:
    for path in [*paths, "own"]: archive.add(path)
subprocess.run(["tar", "cPf", ".b", *paths], check=True)
print(*([member.size for member in tarfile.open(name)] for name in (".a", ".b")), end="")
`)
	d.data = []executor.LocalFile{d.put("ref.csv", "12")}
	input := `{"args": [` + d.upload("small", "1") + `,` + d.upload("large", strings.Repeat("x", 2<<20)) + `]}`
	d.expect(d.call(tool, input), `{"stdout":"[1, 2097152, 2, 0] [1, 2097152, 2]","stderr":""}`)
}

func TestAChildsInputHasFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	d := newDisk(t)
	tool := pushed{r, contracts.Manifest{Tool: "tool", Signature: contracts.Signature{Function: "run"}, Source: `
import pathlib, qilbee
def run(given: pathlib.Path):
    try: qilbee.call("echo", scan=pathlib.Path("gone"))
    except TypeError as error: print(error)
    return qilbee.call("echo", made=b"abc", given=given), qilbee.call("echo", qilbee.call("echo", again=b"abd"))`}}
	call := d.callOf(tool, `{"given": `+d.upload("a.csv", "one")+`}`)
	call.Services = map[netip.AddrPort]executor.Service{executor.Loopback(executor.ChildrenPort): {Serve: d.echo}}
	e, err := r.python.Call(t.Context(), call)
	d.expect(e, `[{"made":<made.bin application/octet-stream abc>,"given":<a.csv x/given one>},`+
		`{"again":<again.bin application/octet-stream abd>}]`)
	if err != nil || d.frames != 2 || !strings.Contains(e.Result.Logs, "the input['scan'] of echo is 'gone'") {
		t.Errorf("%d frames, logs %q, error %v", d.frames, e.Result.Logs, err)
	}
}

// echo is a child that returns its input.
func (d *disk) echo(ctx context.Context, listener net.Listener, _ executor.Pause) {
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		connection, err := listener.Accept()
		if err != nil {
			return
		}
		sent, _ := io.ReadAll(connection)
		for size := int64(0); bytes.HasPrefix(sent, []byte(`{"file":`)); sent = sent[size:] {
			line, rest, _ := bytes.Cut(sent, []byte("\n"))
			fmt.Sscanf(string(line), `{"file":%d}`, &size)
			sent = rest
			d.write(bytes.NewReader(sent[:size]), size)
		}
		var request contracts.ChildRequest
		if err := json.Unmarshal(sent, &request); err != nil {
			d.Errorf("the request is %q: %v", sent, err)
		}
		fmt.Fprintf(connection, `{"state": "succeeded", "output": %s}`, request.Input)
		connection.Close()
	}
}

func TestDataFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	d := newDisk(t)
	const makeDatabase = `
import pathlib, sqlite3
def run(mode: str):
    db = sqlite3.connect("db")
    db.executescript(f"pragma journal_mode={mode}; create table t(n); insert into t values (7)")
    db.close()
    return pathlib.Path("db")`
	maker := r.push(makeDatabase)
	d.data = []executor.LocalFile{d.put("data/rates.csv", "1.5")}
	for _, mode := range []string{"delete", "wal"} {
		made := contracts.FindFiles(d.call(maker, `{"mode": "`+mode+`"}`).Result.Output)
		d.data = append(d.data, d.put(mode+".sqlite", string(d.read(made[0]))))
	}
	tool := r.pushAs(executor.DescribeRequest{Local: executor.LocalFiles{Data: d.data, LinkDir: d.dir}, Source: `
from pathlib import Path
from sqlite3 import connect
HERE, RATE = Path(__file__).parent, open("data/rates.csv").read()
LATER = "more/rates.json", "absent.db"
def query(path, sql="select n from t", **options):
    return connect(path, **options).execute(sql).fetchone()
def run(code: str, file: Path = None): return eval(code)`})

	for expression, want := range map[string]string{
		`RATE, (HERE / "data/rates.csv").read_text(), Path("data/new").touch()`: `["1.5","1.5",null]`,
		`Path("data/rates.csv")`: `<rates.csv text/csv 1.5>`,
		`[query(folder / name) for folder in (HERE, Path()) for name in ("delete.sqlite", "wal.sqlite")]`: `[[7],[7],[7],[7]]`,
		`query("file:wal.sqlite?mode=ro", uri=True), query(":memory:", "select 1")`:                       `[[7],[1]]`,
		`bool(query("delete.sqlite", "pragma journal_mode=wal"))`:                                         `true`,
	} {
		d.expect(d.call(tool, code(expression)), want)
	}
	argument := d.upload("wal.db", string(d.read(d.data[2].File)))
	d.expect(d.call(tool, `{"code": "query(file)", "file": `+argument+`}`), `[7]`)

	for expression, says := range map[string]string{
		`open(LATER[0])`:                       `files = ["more/rates.json"]`,
		`open(HERE / "x.bin")`:                 `files = ["x.bin"]`,
		`query(LATER[1])`:                      `files = ["absent.db"]`,
		`query(HERE / LATER[1])`:               `files = ["absent.db"]`,
		`query("wal.sqlite", "delete from t")`: "read-only: change a copy",
	} {
		r.expectFailure(d.call(tool, code(expression)), contracts.FailException, says)
	}
	failure := d.call(tool, code(`open("the-callers.csv")`)).Result.Error
	if failure == nil || strings.Contains(failure.Message, "files =") {
		t.Errorf("a path that the source does not name fails with %+v", failure)
	}
}

func TestProgress(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	d, tool := newDisk(t), r.pushCommand(`"Reports."
import multiprocessing, threading
from qilbee import progress
def in_worker(kind, *args):
    worker = kind(target=progress, args=args)
    worker.start(), worker.join()
class Odd:
    def __str__(self): raise ValueError
exec(input())`)
	for statement, want := range map[string]contracts.Progress{
		`progress(1, 4, 'é')`:                                       {Done: 1, Total: 4, Message: "é"},
		`in_worker(threading.Thread, 2)`:                            {Done: 2},
		`in_worker(multiprocessing.Process, 3)`:                     {Done: 3},
		`for n in range(10**5 + 1): progress(n, 10**5)`:             {Done: 1e5, Total: 1e5},
		`progress(float('nan'), 10**999, 5); progress(1, 1, Odd())`: {Message: "5"},
		`progress(None, -1, chr(0xd800) + '字' * 5000)`:              {Message: "?" + strings.Repeat("字", 511)},
		`progress(1, [], chr(1) * 1000)`:                            {Done: 1},
	} {
		e := d.call(tool, `{"stdin": "`+statement+`"}`)
		r.expectOutput(e, `{"stdout":"","stderr":""}`)
		if len(d.progress) == 0 || d.progress[len(d.progress)-1] != want || e.Result.Logs != "" {
			t.Errorf("%s reports %+v and logs %q, want %+v", statement, d.progress, e.Result.Logs, want)
		}
	}
}

func TestPrintsArriveWhileTheToolRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t, bestAvailable)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	tool := pushed{
		r,
		contracts.Manifest{Tool: "tool", Signature: contracts.Signature{Function: "run"}, Source: function(`
import subprocess
print("own", end=" ")
subprocess.run([sys.executable, "-c", "import time; print('child'); time.sleep(1000)"])`)},
	}
	var logs []byte
	call := newDisk(t).callOf(tool, `{}`)
	call.Log = func(piece []byte) {
		if logs = append(logs, piece...); slices.Contains(logs, '\n') {
			stop()
		}
	}
	if e, _ := r.python.Call(ctx, call); !e.Stopped || string(logs) != "own child\n" {
		t.Errorf("the logs are %q, and the call ended with %+v", logs, e.Result.Error)
	}
}
