package python_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
	"github.com/qilbee-tools/platform/executor/python"
)

func TestOrdinaryLinux(t *testing.T) {
	const shell = "import subprocess\ndef sh(line): return subprocess.check_output(line, shell=True, text=True).split()\n"
	for name, test := range map[string]struct{ body, want string }{
		"home":   {`os.makedirs(os.environ["HOME"] + "/.cache/x")` + "\n" + `return sh("ls ~/.cache; id -un; id -gn")`, `["x","tool","tool"]`},
		"locale": {"import locale\nlocale.setlocale(locale.LC_ALL, '')\nopen('f', 'w').write('café')\nreturn sh('wc -m <f; cat f')", `["4","café"]`},
		"media types": {
			"import mimetypes\nreturn [mimetypes.guess_type('a.' + e)[0].split('.')[-1] for e in ('xlsx', 'docx', 'md', 'webp')]",
			`["sheet","document","text/markdown","image/webp"]`,
		},
		"processors": {`return os.cpu_count(), sh("getconf _NPROCESSORS_ONLN; cat /sys/devices/system/cpu/online")`, `[2,["2","0-1"]]`},
		"localhost":  {"import socket\nreturn [socket.gethostbyname(n) for n in ('localhost', socket.gethostname())]", `["127.0.0.1","127.0.0.1"]`},
		"child":      {`return sh("python -c 'import sys; print(hash(\"a\"), sys.executable)'") == [str(hash("a")), "/venv/bin/python"]`, `true`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, bestAvailable)
			r.expectOutput(r.run(shell+test.body), test.want)
		})
	}
}

func TestAChildInterpreterHasTheToolsPackagesAndNoOthers(t *testing.T) {
	index := packagestest.NewIndex(t, packagestest.Package{Name: "greeter", Version: "1"})
	r := ownRig(t, python.Config{Packages: index.Config(t)})
	tool := r.push(function(`
import subprocess
code = "import greeter, sys; print(greeter.VERSION, [p for p in sys.path if p.endswith('-packages') and not p.startswith('/venv/')], end='')"
return subprocess.check_output([sys.executable, "-c", code], env={}, text=True)`), "greeter")
	r.expectOutput(tool.call(`{}`), `"1 []"`)
}

func TestALimitIsNamed(t *testing.T) {
	const processes = "profile allows 64 processes and threads"
	for body, says := range map[string]string{
		"import concurrent.futures as f, threading\npool = f.ThreadPoolExecutor(100)\nfor _ in range(100): pool.submit(threading.Event().wait)": processes,
		"import subprocess\n[subprocess.Popen(['sleep', '600']) for _ in range(100)]":                                                           processes,
		"[os.dup(1) for _ in range(300)]": "256 files open",
		"open(__file__ + '.log', 'w')":    "write only in /tmp",
	} {
		t.Run(says, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, bestAvailable)
			r.expectFailure(r.run(body), contracts.FailException, says)
		})
	}
}

// The profile is the default but for its time limit. Where a library can tell its number of threads, that is checked too.
func TestNumericLibraries(t *testing.T) {
	r := withPyPI(t)
	libraries := []string{"pandas", "polars", "duckdb", "scikit-learn", "numba", "matplotlib", "pillow"}
	tool := r.push(`
def with_pandas():
    import io, pandas as pd
    return pd.read_csv(io.StringIO("k,v\na,1\nb,2\na,3")).groupby("k").v.sum().to_dict()

def with_polars():
    import polars as pl
    pl.DataFrame({"k": ["a", "b"] * 50_000, "v": range(100_000)}).write_parquet("f.parquet")
    return pl.scan_parquet("f.parquet").group_by("k").agg(pl.len()).sort("k").collect().rows(), pl.thread_pool_size()

def with_duckdb():
    import duckdb
    db = duckdb.connect("f.db")
    db.sql("create table t as select range n from range(1000000)")
    return db.sql("select sum(n), current_setting('threads') from t").fetchall()

def square(n): return n * n

def with_sklearn():
    import joblib, numpy as np
    from sklearn.datasets import load_iris
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import cross_val_score
    scores = cross_val_score(RandomForestClassifier(10, n_jobs=2, random_state=0), *load_iris(return_X_y=True), cv=2, n_jobs=2)
    # An array of this size reaches the workers through /dev/shm.
    squares = joblib.Parallel(n_jobs=2)(joblib.delayed(square)(n) for n in (3, np.ones(300_000)))
    return scores.mean() > 0.9, squares[0], squares[1].sum(), joblib.cpu_count()

def with_numba():
    import glob, numba
    @numba.njit(cache=True)
    def twice(n): return 2 * n
    @numba.njit(parallel=True)
    def total(n):
        result = 0
        for i in numba.prange(n): result += i
        return result
    return twice(2), total(1000), numba.get_num_threads(), len(glob.glob("/tmp/.cache/numba/*/*.nbi"))

def with_matplotlib():
    import matplotlib.pyplot as plt
    plt.plot([1, 2]); plt.title("café"); plt.savefig("f.png")
    return open("f.png", "rb").read(4)[1:].decode()

def with_pillow():
    from PIL import Image, ImageDraw, ImageFont
    image, font = Image.new("L", (80, 30)), ImageFont.truetype("DejaVuSans.ttf", 20)
    ImageDraw.Draw(image).text((0, 0), "café", 255, font)
    return font.getname(), image.getextrema()

def run(library: str): return globals()["with_" + library]()
`, libraries...)
	// polars starts a thread as it is imported.
	r.expectSkipped("import pandas, polars, duckdb, sklearn.cluster, matplotlib.pyplot", libraries, `["polars"]`)
	for library, want := range map[string]string{
		"pandas": `{"a":4,"b":2}`, "polars": `[[["a",50000],["b",50000]],2]`, "duckdb": `[[499999500000,2]]`,
		"sklearn": `[true,9,300000.0,2]`, "numba": `[4,499500,2,1]`, "matplotlib": `"PNG"`,
		"pillow": `[["DejaVu Sans","Book"],[0,255]]`,
	} {
		t.Run(library, func(t *testing.T) {
			e := tool.call(`{"library": "` + library + `"}`)
			(&rig{T: t}).expectOutput(e, want)
			if e.Result.Logs != "" {
				t.Errorf("it logged %s", e.Result.Logs)
			}
			t.Logf("%d ms of processor time, %d MiB", *e.Usage.CPUMS, *e.Usage.MaxRSSBytes>>20)
		})
	}
	t.Run("files", func(t *testing.T) { testImagesAndFigures(&rig{t, r.python, r.profile}, libraries) })
}
