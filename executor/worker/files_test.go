package worker_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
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
const rawHarness = `import glob, hashlib, json, os
def frame(data):
    return b'{"file":%d}\n' % len(data) + data
def named(data):
    return dict(name="out", media_type="text/plain", size=len(data), digest="sha256:" + hashlib.sha256(data).hexdigest())
def reply(frames, output):
    with open(3, "wb") as result:
        result.write(frames + b"{}\n" + json.dumps(output).encode())
    os._exit(0)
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
