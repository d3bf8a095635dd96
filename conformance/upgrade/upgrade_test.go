package upgrade_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
)

func TestFixturesOpen(t *testing.T) {
	t.Parallel()
	for _, f := range fixtures() {
		t.Run(filepath.Base(string(f)), func(t *testing.T) {
			onEachBackEnd(t, func(t *testing.T, b backEnd) {
				address := f.load(t, b)
				before := rawRecords(b, address)
				store, dir := b.store(t, address), t.TempDir()
				if compactor, ok := store.(storage.Compactor); ok {
					must(compactor.Compact(t.Context()))
				}
				// A migration that rewrites a kind must state here what it makes of it.
				if diff := cmp.Diff(before, walk(t, store)); diff != "" {
					t.Errorf("the records are not as they were stored (-stored +read):\n%s", diff)
				}
				// This also fails on any stored field that today's types would drop.
				if summary := wantWhole(t, store); f == newest() {
					wantEveryKind(t, summary)
				}
				if r := must(callstore.Calls{Store: store}.Receipt(
					t.Context(), contracts.Namespace{Tenant: "operator", Scope: "default"}, "unsettled",
				)); r.State.Final() {
					t.Errorf("nothing is left to learn from the journal: %+v", r)
				}
				must(0, os.WriteFile(filepath.Join(dir, journalFile), unpack(f.journal(b)), 0o600))
				use(t, startExecutor(t, dir).serve(t, refserver.Config{Store: store}).Connect(t, fixtureToken, ""))
				wantWhole(t, store)
			})
		})
	}
}

// rawRecords reads a database as it was stored, with none of today's code.
func rawRecords(b backEnd, address string) (records []storage.Record) {
	db := must(b.connect(address))
	defer db.Close()
	rows := must(
		db.Query(
			`SELECT kind, tenant, scope, id, version, value, coalesce(rank, ''), due FROM records ORDER BY 1, 2, 3, 4`,
		),
	)
	defer rows.Close()
	for rows.Next() {
		var r storage.Record
		var due *int64
		if must(0, rows.Scan(&r.Kind, &r.Tenant, &r.Scope, &r.ID, &r.Version, &r.Value, &r.Rank, &due)); due != nil {
			r.Due = time.UnixMicro(*due)
		}
		records = append(records, r)
	}
	return must(records, rows.Err())
}

func walk(t *testing.T, store storage.Walker) (records []storage.Record) {
	for page := must(store.Walk(t.Context(), storage.Key{})); len(page) > 0; page = must(store.Walk(t.Context(), page[len(page)-1].Key)) {
		records = append(records, page...)
	}
	return records
}

func use(t *testing.T, c *client.Client) {
	ctx := t.Context()
	call := func(id, input string) (contracts.Receipt, error) {
		return c.Call(ctx, id, contracts.CallRequest{Tool: "divide", Input: []byte(input)})
	}
	stored := must(c.Status(ctx, "settled", 0))
	if r := must(call("settled", `{"a": 7.0, "b": 2}`)); string(r.Output) != "3.5" || r.Logs != "dividing\n" ||
		!cmp.Equal(r, stored) {
		t.Errorf("an old ID gave %+v", r)
	}
	for _, id := range []string{"settled", "erased"} {
		if _, err := call(id, `{"a": 7, "b": 2}`); !errors.Is(err, contracts.IdempotencyConflict) {
			t.Errorf("another input for %s gave %v", id, err)
		}
	}
	if r := must(c.Status(ctx, "erased", 0)); !r.PayloadErased || r.State != contracts.StateSucceeded {
		t.Errorf("an erased call gave %+v", r)
	}
	if r := must(c.Status(ctx, "unsettled", time.Minute)); string(r.Output) != "4.0" {
		t.Errorf("the call that only the journal had an outcome for gave %+v", r)
	}

	if stamped, err := c.Status(ctx, "stamped", 0); !errors.Is(err, contracts.NotFound) { // the first had no files
		var content strings.Builder
		if err := c.Download(ctx, stamped.Files[0], &content); err != nil || content.String() != "a letter, sealed" {
			t.Errorf("an old call's file is %q: %v", content.String(), err)
		}
	}

	var history []string
	for _, release := range must(client.Collect(c.Releases(ctx, "divide"))) {
		history = append(history, release.Decision)
	}
	if diff := cmp.Diff([]string{"first", "second", "first"}, history); diff != "" {
		t.Error(diff)
	}
	if _, err := c.Rollback(ctx, "divide", "again", contracts.RollbackRequest{To: 2}); !errors.Is(
		err, contracts.ArtifactRevoked,
	) {
		t.Errorf("a rollback to a revoked artifact gave %v", err)
	}
	must(0, decision.Verify(must(c.Export(ctx, "paired"))))

	wantLists(t, c)

	// The held cases still judge a new revision, on whatever runtime this machine has.
	profiles := must(client.Collect(c.Profiles(ctx)))
	push := contracts.PushRequest{
		Source:  "def divide(a: float, b: float):\n    return a / b\n",
		Profile: profiles[slices.IndexFunc(profiles, func(p contracts.Profile) bool { return p.Default })].Name,
	}
	e := must(
		c.Decide(ctx, must(c.Evaluate(ctx, "upgraded", contracts.EvaluationRequest{Tool: "divide", Push: &push})), nil),
	)
	must(c.Publish(ctx, "divide", contracts.PublishRequest{Decision: e.ID}))
	if r := must(call("new", `{"a": 1, "b": 2}`)); string(r.Output) != "0.5" || *r.Release != 4 {
		t.Errorf("a new call gave %+v", r)
	}
}

// wantEveryKind holds a check's summary to the tables that the source declares.
func wantEveryKind(t *testing.T, summary integrity.Summary) {
	t.Helper()
	declared := declaredKinds()
	declared[storage.BlobChunks] = "storage" // which are not JSON, and so no Table
	for _, kind := range slices.Sorted(maps.Keys(declared)) {
		switch count, known := summary.Kinds[kind]; {
		case !known:
			t.Errorf("%s declares the kind %q: add it to that package's RecordKinds", declared[kind], kind)
		case count.Records == 0:
			t.Errorf(
				"the newest fixture has no %q: have populate store one, and make a fixture as CONTRIBUTING.md says",
				kind,
			)
		}
	}
	for kind := range summary.Kinds {
		if declared[kind] == "" {
			t.Errorf("no declaration of the kind %q was found", kind)
		}
	}
}

// declaredKinds gives the file that declares each.
func declaredKinds() map[string]string {
	declaration, files := regexp.MustCompile(`\bTable\[.*\](?: +=|\() *"([^"]+)"`), map[string]string{}
	source := os.DirFS("../..")
	for _, folder := range []string{"storage", "qilbee", "gateway", "refserver"} {
		must(0, fs.WalkDir(source, folder, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				for _, match := range declaration.FindAllSubmatch(must(fs.ReadFile(source, path)), -1) {
					files[string(match[1])] = path
				}
			}
			return err
		}))
	}
	return files
}
