package e2e_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"image/png"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/s3"
	"github.com/qilbee-tools/platform/storage/s3/s3test"
)

const salesExample = "../../docs/examples/sales"

func TestASpreadsheetGoesInAndAChartAndAReportComeOut(t *testing.T) {
	t.Parallel()
	term, dir := terminal{t: t, server: startDev(t, t.TempDir()).Config}, t.TempDir()
	term.run(0, "profile", "create", "roomy", "--time", "2m")
	term.run(0, "ship", "--profile", "roomy", salesExample+"/report.py")
	table, totals := []byte("day,region,amount\n"), map[string]int{}
	for i := 0; len(table) < 50_000_000; i++ {
		region := []string{"north", "south", "west"}[i%3]
		table = fmt.Appendf(table, "2026-%02d-%02d,%s,%d\n", 1+i%12, 1+i%28, region, i%97)
		totals[region] += i % 97
	}
	output := term.run(
		0,
		"call",
		"report",
		"--wait",
		"5m",
		"--out",
		dir,
		"--file",
		"sales="+writeFile(t, t.TempDir(), "sales.csv", string(table)),
	)
	chart := must(os.ReadFile(filepath.Join(dir, "chart.png")))
	if size := must(png.Decode(bytes.NewReader(chart))).Bounds().Size(); size.X < 300 {
		t.Errorf("the chart is %v", size)
	}
	workbook := must(zip.OpenReader(filepath.Join(dir, "totals.xlsx")))
	defer workbook.Close()
	must(fs.ReadFile(workbook, "xl/worksheets/sheet1.xml"))

	term.run(0, "ship", writeFile(t, t.TempDir(), "cells.py", `# /// script
# dependencies = ["openpyxl"]
# ///
from pathlib import Path
import openpyxl
def cells(book: Path | None = None) -> dict:
    """
    >>> cells()
    {}
    """
    return dict(openpyxl.load_workbook(book).active.iter_rows(min_row=2, values_only=True)) if book else {}
`))
	reference := decode[map[string]json.RawMessage](t, output)["totals"]
	if got, want := term.run(
		0,
		"call",
		"cells",
		`{"book": `+string(reference)+`}`,
	), must(
		json.Marshal(totals),
	); got != string(
		want,
	) {
		t.Errorf("the workbook has %s, want %s", got, want)
	}
}

func TestAToolQueriesTheDatabaseThatShippedWithIt(t *testing.T) {
	t.Parallel()
	term, dir := terminal{t: t, server: startDev(t, t.TempDir()).Config}, t.TempDir()
	db := must(sql.Open("sqlite", filepath.Join(dir, "codes.sqlite")))
	must(db.Exec(`CREATE TABLE codes (code, name); INSERT INTO codes VALUES ('PT', 'Portugal'), ('KE', 'Kenya')`))
	must(0, db.Close())
	term.run(0, "ship", writeFile(t, dir, "country.py", `# /// script
# [tool.qilbee]
# files = ["codes.sqlite"]
# ///
import sqlite3
from pathlib import Path
CODES = sqlite3.connect(Path(__file__).parent / "codes.sqlite")
def country(code: str) -> str:
    """
    >>> country("PT")
    'Portugal'
    """
    return CODES.execute("SELECT name FROM codes WHERE code = ?", [code]).fetchone()[0]
`))
	must(0, os.RemoveAll(dir))
	if got := term.run(0, "call", "country", `{"code": "KE"}`); got != `"Kenya"` {
		t.Errorf("got %s", got)
	}
}

// fileSite is a deployment whose server and executor a test kills in the middle of a call with files.
type fileSite struct {
	*testing.T
	*cluster.Cluster
	server   *cluster.Server
	executor *cluster.Executor
	bucket   storage.Blobs
}

func TestNoCrashLosesAFileAndAnErasureLeavesNone(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"database", "bucket"} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			s, settings := fileSite{T: t}, ""
			if place == "bucket" {
				c := s3test.Start(t).Bucket(t)
				s.bucket = must(s3.New(c))
				settings = fmt.Sprintf(
					"[bucket]\nendpoint = %q\nname = %q\nregion = %q\naccess_key_id = %q\nsecret_access_key = %q\n",
					c.Endpoint,
					c.Bucket,
					c.Region,
					c.AccessKeyID,
					c.SecretAccessKey,
				)
			}
			s.Cluster = cluster.New(t, bin, settings)
			s.server = s.Serve()
			s.executor = s.AddExecutor("one", []*cluster.Server{s.server})
			shipScript(t, s.server.Client)
			qilbeetest.Ship(
				t,
				s.server.Client,
				"twice",
				"def twice(page: bytes) -> bytes:\n    return page * 2\n",
				`{"input": {"page": ""}, "succeeds": true}`,
			)

			s.killDuringUpload()
			var ids []string
			for name, victim := range map[string]*cluster.Node{"server": s.server.Node, "executor": s.executor.Node} {
				for _, step := range []string{"stage", "put-file", "dispatch", "open-file", "acknowledge"} {
					ids = append(ids, s.callAndKill(name+"-"+step, step, victim))
				}
			}
			must(s.Qilbeed("check", "--config", s.ConfigFile))
			if places := s.holdingPlanted(); len(places) == 0 {
				t.Fatal("the search finds no planted file even before the erasure")
			}
			for _, id := range ids {
				must(
					s.server.Client.Erase(
						t.Context(),
						"operator",
						id,
						contracts.ErasureRequest{Scope: "default", Invocation: id},
					),
				)
			}
			for _, id := range ids {
				if e := must(s.server.Client.Erasure(t.Context(), "operator", id, long)); !e.Complete() {
					t.Errorf("the erasure is %+v", e)
				}
			}
			if places := s.holdingPlanted(); len(places) > 0 {
				t.Errorf("the planted file is still in %q", places)
			}
			must(s.Qilbeed("check", "--config", s.ConfigFile))
		})
	}
}

// plantedFile is large enough for a transfer to have a middle.
func plantedFile() string { return strings.Repeat(planted+rand.Text(), 100_000) }

func (s fileSite) restart(victim *cluster.Node) {
	must(0, victim.Start(s.Context()))
	sandboxtest.Eventually(s, "calls can run", func() bool {
		receipt, _ := s.server.Client.Call(
			s.Context(),
			client.NewID(),
			contracts.CallRequest{Tool: "twice", Input: []byte(`{"page": ""}`)},
		)
		return receipt.State == contracts.StateSucceeded
	})
}

func (s fileSite) killDuringUpload() {
	content := plantedFile()
	file := must(client.DescribeFile("page", strings.NewReader(content)))
	body, sender := io.Pipe()
	go func() {
		io.WriteString(sender, content[:len(content)-1])
		s.server.Kill(s.Context())
		sender.CloseWithError(io.ErrUnexpectedEOF)
	}()
	request := must(http.NewRequest(http.MethodPut, s.server.URL+"/v1/scopes/default/files/"+string(file.Digest), body))
	request.ContentLength, request.Header = file.Size, http.Header{"Authorization": {"Bearer " + s.Token}}
	if response, err := http.DefaultClient.Do(request); err == nil {
		response.Body.Close()
		s.Fatalf("the upload was answered with %s", response.Status)
	}
	s.restart(s.server.Node)
	if err := s.server.Client.Download(s.Context(), file, io.Discard); !errors.Is(err, contracts.NotFound) {
		s.Errorf("half an upload gives %v", err)
	}
}

// callAndKill kills a process once the executor has acted on a step, and half of its answer has left.
func (s fileSite) callAndKill(id, step string, victim *cluster.Node) string {
	content, c := plantedFile(), s.server.Client
	page := must(c.Upload(s.Context(), "page", strings.NewReader(content)))
	request := contracts.CallRequest{
		Tool:   "twice",
		Input:  must(json.Marshal(map[string]any{"page": page})),
		WaitMS: new(long.Milliseconds()),
	}
	killed, once := make(chan struct{}), new(sync.Once)
	s.Intercept(func(w http.ResponseWriter, r *http.Request, body []byte, executor http.Handler) {
		if !strings.HasSuffix(r.URL.Path, step) || !strings.Contains(r.URL.RawQuery+string(body), id) {
			executor.ServeHTTP(w, r)
			return
		}
		reply := httptest.NewRecorder()
		executor.ServeHTTP(reply, r)
		once.Do(func() {
			w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
			victim.Kill(context.Background())
			close(killed)
		})
		panic(http.ErrAbortHandler)
	})
	first, giveUp := context.WithCancel(s.Context())
	go c.Call(first, id, request)
	select {
	case <-killed:
	case <-time.After(long):
		s.Fatalf("%s never came to %s", id, step)
	}
	giveUp()
	s.Intercept(nil)
	s.restart(victim)

	receipt := must(c.Call(s.Context(), id, request))
	var result, given strings.Builder
	// The executor may die with the tool still running.
	if lost := receipt.State == contracts.StateAbandoned && id == "executor-dispatch"; !lost {
		if len(receipt.Files) != 1 {
			s.Fatalf("%s has the receipt %+v", id, receipt)
		}
		if err := c.Download(s.Context(), receipt.Files[0], &result); err != nil || result.String() != content+content {
			s.Errorf("%s names a file of which %d bytes came: %v", id, result.Len(), err)
		}
	}
	if err := c.Download(s.Context(), page, &given); err != nil || s.Dispatches(id) != 1 {
		s.Errorf("%s was dispatched %d times, and its input's file gives %v", id, s.Dispatches(id), err)
	}
	return id
}

// holdingPlanted searches every record, every object and the executor's folders.
func (s fileSite) holdingPlanted() (places []string) {
	db := must(sql.Open("postgres", s.Database.URL))
	defer db.Close()
	var records int
	must(
		0,
		db.QueryRow(
			`SELECT count(*) FROM records WHERE position($1::bytea IN value) > 0`,
			[]byte(planted),
		).Scan(
			&records,
		),
	)
	if records > 0 {
		places = append(places, fmt.Sprint(records, " records"))
	}
	if s.bucket != nil {
		for name, err := range s.bucket.Names(s.Context()) {
			must(0, err)
			// The calls with an empty page leave one object, and its duplicates for a moment.
			if blob, err := s.bucket.Get(s.Context(), name); err == nil {
				if content, _ := io.ReadAll(blob); len(content) > 0 {
					places = append(places, "object "+name)
				}
				blob.Close()
			}
		}
	}
	return append(places, filesHolding(s.executor.Dir, planted)...)
}

// filesHolding follows the link by which a root executor keeps what its sandboxes read outside its data folder.
func filesHolding(dir, value string) (paths []string) {
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Name() == "annex" {
			paths = append(paths, filesHolding(must(os.Readlink(path)), value)...)
		} else if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(value)) {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}
