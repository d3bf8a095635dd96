package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const measure = `from pathlib import Path
def run(table: Path | None = None, more: list[bytes] = [], n: int = 0) -> list:
    return [table and table.name, table and len(table.read_bytes()), [len(one) for one in more]]
`

const measureCase = `{"input": {}, "succeeds": true}`

// large is too large to go inline by default.
func large(letter string) string { return strings.Repeat(letter, 2<<20) }

func TestFilesAsArguments(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	qilbeetest.Ship(t, r.Client, "measure", measure, measureCase)
	write(t, "small.csv", "a,b")
	write(t, "in/large.csv", large("a"))
	expectUploads := func(t *testing.T, want int, during func()) {
		t.Helper()
		before := r.sent(uploads)
		if during(); r.sent(uploads)-before != want {
			t.Errorf("there were %d uploads, want %d", r.sent(uploads)-before, want)
		}
	}

	t.Run("a small one replays an ID that was used inline", func(t *testing.T) {
		exits(t, 0, `call measure {"table":{"name":"small.csv","base64":"YSxi"}} --id old`)
		expectUploads(
			t,
			0,
			func() { exits(t, 0, "call measure --file table=small.csv --id old").says(`["small.csv",3`) },
		)
	})

	t.Run("a large one is uploaded once", func(t *testing.T) {
		write(t, "in/input.json", `{"more": [{"$file": "in/large.csv"}, {"$file": "small.csv"}]}`)
		expectUploads(t, 2, func() {
			exits(t, 0, "call measure --file table=in/large.csv").says(`["large.csv",2097152`, "uploading in/large.csv")
			exits(t, 0, "call measure @in/input.json --files-from .").says(`[2097152,3]`)
			exits(t, 0, "call measure @in/input.json --files-from .")
		})
	})

	t.Run("an input names only the files of a folder that the command was given", func(t *testing.T) {
		write(t, "in/outside.json", `{"table": {"$file": "../small.csv"}}`)
		expectUploads(t, 0, func() {
			exits(t, 2, "call measure @in/input.json").says("only with --files-from")
			exits(t, 2, "call measure @in/outside.json --files-from in").says("not inside the folder of --files-from")
		})
	})

	t.Run("a tool that takes any object gets the inline form that its profile allows", func(t *testing.T) {
		write(t, "any.py", "def run(table: dict) -> list[str]:\n    return sorted(table)\n")
		exits(t, 0, "profile create wide --payload 4")
		exits(t, 0, "try any.py --profile wide --file table=in/large.csv").says(`["base64","name"]`)
	})

	t.Run("a small one is uploaded if its profile has no room for it inline", func(t *testing.T) {
		var narrow contracts.ProfileRequest
		for profile := range r.Client.Profiles(t.Context()) {
			narrow.Spec.Runtime, narrow.Spec.Limits.InputBytes = profile.Spec.Runtime, 1000
		}
		if _, err := r.Client.CreateProfile(t.Context(), "narrow", narrow); err != nil {
			t.Fatal(err)
		}
		write(t, "narrow.py", measure)
		write(t, "medium.csv", strings.Repeat("m", 5000))
		for range 2 {
			exits(t, 0, "try narrow.py --profile narrow --file table=medium.csv --id narrow").says("5000")
		}
	})

	t.Run("a pipe", func(t *testing.T) {
		for _, content := range []string{"abc", large("p")} {
			reader, writer, _ := os.Pipe()
			go func() {
				io.WriteString(writer, content)
				writer.Close()
			}()
			exits(
				t,
				0,
				fmt.Sprint("call measure --file table=/dev/fd/", reader.Fd()),
			).says(
				fmt.Sprint(len(content), ",[]]"),
			)
			reader.Close()
		}
	})

	t.Run("one that changes", func(t *testing.T) {
		defer r.interceptWith(nil)
		for _, changed := range []string{large("c"), "short"} {
			write(t, "changing.csv", large("b"))
			r.interceptWith(func(_ http.ResponseWriter, request *http.Request) bool {
				if strings.Contains(request.URL.Path, "/invocations/") {
					write(t, "changing.csv", changed)
				}
				return false
			})
			exits(t, 2, "call measure --file table=changing.csv --id mine").says("changed while it was being read")
		}
	})

	t.Run("a failed upload leaves no doubt", func(t *testing.T) {
		defer r.interceptWith(nil)
		write(t, "new.csv", large("n"))
		r.interceptWith(func(w http.ResponseWriter, request *http.Request) bool {
			isUpload := strings.Contains(request.URL.Path, "/files/")
			if isUpload {
				refuse(contracts.Unavailable).ServeHTTP(w, request)
			}
			return isUpload
		})
		exits(t, 2, "call measure --file table=new.csv --id mine").says("uploading new.csv: refused")
	})

	t.Run("a batch shares one", func(t *testing.T) {
		write(t, "shared.csv", "a,b,c")
		expectUploads(t, 1, func() {
			exitsWith(t.Context(), t, 0, numbered(6), "call measure --each - --id s --file table=shared.csv").
				says(`"id":"s-6","state":"succeeded","output":["shared.csv",5,[]]`)
		})
	})

	t.Run("one over the profile's limit", func(t *testing.T) {
		exits(t, 2, "profile create tight --files lots").says("like 500MiB")
		exits(t, 0, "profile create tight --files 1MiB")
		exits(t, 0, "profile create units --memory 1GiB --payload 2MiB")
		exits(t, 0, "profile create bare --memory 3072 --payload 3")
		exits(t, 0, "profile list --json").says(
			`"memory_bytes":1073741824`, `"input_bytes":2097152`, `"memory_bytes":3221225472`, `"input_bytes":3145728`)
		exits(t, 0, "profile list").says(" 1 MiB ", " 100 MiB ")
		write(t, "tight.py", measure)
		write(t, "over.csv", large("o"))
		expectUploads(t, 0, func() {
			exits(t, 2, "try tight.py --profile tight --file table=over.csv").says("limit of 1 MiB", "--files SIZE")
		})
	})

	t.Run("a schema that takes only inline files", func(t *testing.T) {
		write(t, "older.py", measure)
		write(t, "older.cases.jsonl", measureCase)
		write(
			t,
			"older.json",
			`{"type": "object", "properties": {"table": {"type": "object", "required": ["base64"]}}}`,
		)
		exits(t, 0, "ship older.py --input-schema older.json")
		exits(t, 2, "call older --file table=in/large.csv").says("limit of 1 MiB", "ship it again")
		exitsWith(t.Context(), t, 0, numbered(2), "call older --each - --id o --file table=small.csv")
		exits(t, 0, "profile create roomy --payload 16")
		exits(t, 0, "ship older.py --input-schema older.json --profile roomy")
		exits(t, 0, "call older --file table=in/large.csv --id inline").says("2097152")

		exits(t, 0, "ship older.py --profile roomy --allow-breaking")
		exits(t, 0, "call older --file table=in/large.csv --id inline").says("older release 2")
		exits(t, 2, "call older --file table=over.csv --id inline --json").says("idempotency_conflict")
	})
}

func TestSavingAResultsFiles(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	qilbeetest.Ship(t, r.Client, "make", `from pathlib import Path
def run(n: int = 0) -> list[Path]:
    paths = [Path("/tmp/a/out.txt"), Path("/tmp/b/out.txt"), Path("/tmp/b/.envrc")]
    for i, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        path.write_text(str(n + i))
    return paths
`, measureCase)
	exits(t, 0, "call make --id made").says("hint: the result has 3 files; to save: qilbee status made --out DIR")
	write(t, "out/out.txt", "mine")
	for range 2 {
		exits(t, 0, "status made --out out").says("saved out/out-2.txt", "saved out/out-3.txt", "saved out/_.envrc")
	}
	for path, want := range map[string]string{"out/out.txt": "mine", "out/out-2.txt": "0", "out/out-3.txt": "1"} {
		expectFile(t, path, want)
	}
	exits(t, 2, "call make --id unused --out out/out.txt").says("--out")
	exits(t, 2, "status unused")

	exitsWith(t.Context(), t, 0, numbered(2), "call make --each - --id b --out each").says(`"saved":["each/1/out.txt",`)
	expectFile(t, "each/2/out-2.txt", "3")

	r.interceptWith(func(w http.ResponseWriter, request *http.Request) bool {
		isDamaged := strings.HasSuffix(request.URL.Path, string(digest.Bytes([]byte("1"))))
		if isDamaged {
			w.Header().Set("Content-Type", "application/octet-stream")
			io.WriteString(w, "x")
		}
		return isDamaged
	})
	exits(t, 4, "call make --id made --out damaged").says(`"name":"out.txt"`, "succeeded, but 1 of its 3 files")
	if left, _ := os.ReadDir("damaged"); len(left) != 2 {
		t.Errorf("the folder has %v", left)
	}
	exitsWith(t.Context(), t, 4, numbered(2), "call make --each - --id b --out damaged").
		says(`"save_error"`, "2 succeeded")
}

func TestPullingToolsWhoseDataFilesShareAName(t *testing.T) {
	startRig(t, qilbeetest.Options{})
	for _, name := range []string{"one", "two"} {
		write(t, name+"/ref.csv", name)
		write(t, name+"/"+name+".cases.jsonl", `{"input": {}, "expected": "`+name+`"}`)
		write(t, name+"/"+name+".py", `# /// script
# [tool.qilbee]
# files = ["*.csv"]
# ///
def run(): return open("ref.csv").read()
`)
		exits(t, 0, "ship "+name)
	}
	for range 2 {
		exits(t, 0, "pull out").says("out/one/one.py", "2 of 2")
	}
	expectFile(t, "out/two/ref.csv", "two")
	exits(t, 0, "ship out/two")
}

func TestWaysToGiveAFile(t *testing.T) {
	r := startRig(t, qilbeetest.Options{})
	qilbeetest.Ship(t, r.Client, "measure", measure, measureCase)
	write(t, "a.txt", "a")
	write(t, "large.txt", large("l"))
	write(t, "script.py", "'Prints.'\nimport sys\nprint(len(sys.argv))\n")
	for _, path := range []string{"a.txt", "large.txt"} {
		exits(t, 2, "call measure --file more="+path).says("more takes a list", "--files-from")
		exits(t, 2, "call measure --file table=a.txt --file table="+path).says("does not take a list")
		exits(t, 2, "try script.py --command --file stdin="+path).says("stdin takes text")
	}
	exits(t, 0, "call measure --file more=large.txt --file more=a.txt").says("[2097152,1]")
	exits(t, 2, "try script.py --command --file args=a.txt").says("args takes a list")
	exits(t, 2, `call measure {"more":[]} --file more=a.txt`).says("already has", "--files-from")
	exits(t, 2, `call measure {"table":{"name":"a","digest":"d"}}`).says("at /table: a file is")

	exitsWith(t.Context(), t, 0, "abc", "call measure --file table=-").says(`["stdin",3`)
	for _, rest := range []string{"-", "--each - --id a", "--file more=-"} {
		exitsWith(t.Context(), t, 2, "{}", "call measure --file table=- "+rest).says("only once")
	}

	exits(t, 1, `call measure {"table":"a.txt"}`).says("--file table=a.txt")
	exitsWith(t.Context(), t, 1, `{"table":"a.txt"}`, "call measure --each - --id b").says("--files-from")
	if said := exits(t, 1, `call measure {"table":"b.txt"} --file more=a.txt --file more=a.txt`); strings.Contains(
		said.stderr, "is a file here",
	) {
		t.Error(said.stderr)
	}
}
