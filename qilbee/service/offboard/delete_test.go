package offboard_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
	"github.com/qilbee-tools/platform/storage/s3"
	"github.com/qilbee-tools/platform/storage/s3/s3test"
	"github.com/qilbee-tools/platform/storage/vault"
	"github.com/qilbee-tools/platform/storage/vault/vaulttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// places are where plant puts a value.
var places = []string{
	"source", "module", "data", "case", "input", "upload", "objective", "open", "secret1", "secret2",
}

// plant gives a new tenant the value TENANT~PLACE in each of the places.
func plant(t *testing.T, s *qilbeetest.Server, tenant string) *client.Client {
	t.Helper()
	ctx, value := t.Context(), func(place string) string { return tenant + "~" + place }
	c := s.Connect(t, must(s.Client.CreateTenant(ctx, tenant)).Token, "shop")
	data := must(c.Upload(ctx, "data.txt", strings.NewReader(value("data"))))
	push := contracts.PushRequest{
		Source: fmt.Sprintf("import time, helper\ndef echo(text: str, pause: int = 0) -> str:\n"+
			"    %q\n    time.sleep(pause)\n    return text\n", value("source")),
		Modules: contracts.Modules{"helper.py": fmt.Sprintf("VALUE = %q\n", value("module"))},
		Files:   contracts.DataFiles{"data.txt": data.Content()},
	}
	cases := must(casefile.Parse(fmt.Appendf(nil, `{"input": {"text": %q}, "expected": %[1]q}`, value("case"))))
	e := must(c.Evaluate(ctx, "first", contracts.EvaluationRequest{Tool: "echo", Push: &push, Cases: cases}))
	must(c.Publish(ctx, "echo", contracts.PublishRequest{Decision: must(c.Decide(ctx, e, nil)).ID}))
	input := fmt.Appendf(nil, `{"text": %q}`, value("input"))
	must(c.Call(ctx, "call", contracts.CallRequest{Tool: "echo", Input: input}))
	must(c.Upload(ctx, "upload.txt", strings.NewReader(value("upload"))))
	must(
		c.Develop(
			ctx,
			"wanted",
			contracts.DevelopmentRequest{Tool: "new", Objective: value("objective"), Cases: cases},
		),
	)

	// No list of scopes has this one.
	must(c.InScope("bare").SetSecret(ctx, "TOKEN", value("secret1")))
	must(c.InScope("bare").SetSecret(ctx, "TOKEN", value("secret2")))
	return c
}

// found says where each of a tenant's values is, as PLACE in STORE.
type found map[string]bool

func (f found) search(tenant, store string, content []byte) {
	for _, place := range places {
		if bytes.Contains(content, []byte(tenant+"~"+place)) {
			f[place+" in "+store] = true
		}
	}
}

// search looks in every record, object and version in Vault, and in every file of the test's folders: those
// of the executor, and of SQLite and the secrets if it has them.
func search(t *testing.T, s *qilbeetest.Server, v *vaulttest.Server, tenant string) found {
	t.Helper()
	ctx, f := t.Context(), found{}
	walker, _ := storage.AsWalker(s.Config.Store)
	for page := must(walker.Walk(ctx, storage.Key{})); len(page) > 0; {
		for _, record := range page {
			f.search(tenant, "table", fmt.Appendf(record.Value, "%v %s", record.Key, record.Rank))
		}
		page = must(walker.Walk(ctx, page[len(page)-1].Key))
	}
	must(0, filepath.WalkDir(filepath.Dir(t.TempDir()), func(path string, entry fs.DirEntry, err error) error {
		// The other servers' own files are searched through their interfaces.
		if err == nil && entry.Type().IsRegular() && (v == nil || isExecutors(path)) {
			content, _ := os.ReadFile(path) // it may have been removed since
			f.search(tenant, "folder", content)
		}
		return nil
	}))
	if v == nil {
		return f
	}
	for name, err := range s.Config.Blobs.Names(ctx) {
		object := must(s.Config.Blobs.Get(ctx, must(name, err)))
		f.search(tenant, "bucket", must(io.ReadAll(object)))
		object.Close()
	}
	engine, secret := v.Root.KVv2("secret"), "qilbee/tools/"+tenant+"/bare/TOKEN"
	for _, version := range must(engine.GetVersionsAsList(ctx, secret)) {
		must(0, engine.Undelete(ctx, secret, []int{version.Version}))
		f.search(tenant, "vault", fmt.Append(nil, must(engine.GetVersion(ctx, secret, version.Version)).Data))
	}
	return f
}

// isExecutors reports whether a file is below a folder that has a journal.
func isExecutors(path string) bool {
	for dir := filepath.Dir(path); len(dir) > len(os.TempDir()); dir = filepath.Dir(dir) {
		if len(must(filepath.Glob(filepath.Join(dir, "journal*")))) > 0 {
			return true
		}
	}
	return false
}

func checkIntegrity(t *testing.T, s *qilbeetest.Server) {
	t.Helper()
	walker, _ := storage.AsWalker(s.Config.Store)
	kinds := refserver.RecordKindsWith(s.Config.Blobs)
	must(integrity.Check(t.Context(), walker, kinds, func(d integrity.Damage) { t.Errorf("damage: %+v", d) }))
}

func TestDeletingOnSQLite(t *testing.T) {
	t.Parallel()
	testDeleting(t, refserver.Config{}, nil, "data in table", "upload in table", "secret2 in folder")
}

func TestDeletingOnPostgresWithVaultAndABucket(t *testing.T) {
	t.Parallel()
	store := must(postgres.Open(t.Context(), postgrestest.URL(t)))
	t.Cleanup(func() { store.Close() })
	v := vaulttest.Start(t)
	secrets := must(vault.Open(t.Context(), vault.Config{Address: v.Address, Login: v.Token("1h")}))
	t.Cleanup(func() { secrets.Close() })
	config := refserver.Config{Store: store, Secrets: secrets, Blobs: must(s3.New(s3test.Start(t).Bucket(t)))}
	testDeleting(t, config, v, "data in bucket", "upload in bucket", "secret1 in vault", "secret2 in vault")
}

func testDeleting(t *testing.T, config refserver.Config, v *vaulttest.Server, planted ...string) {
	// Or an executor that runs as root would keep its staged files elsewhere.
	must(0, os.Chmod(filepath.Dir(t.TempDir()), 0o711))
	ctx, s := t.Context(), qilbeetest.Start(t, qilbeetest.Options{Config: config})
	// One name starts the other, and their records are next to each other.
	acme, other := plant(t, s, "acme"), plant(t, s, "acme2")
	open := contracts.CallRequest{Tool: "echo", Input: []byte(`{"text": "acme~open", "pause": 60}`), WaitMS: new(int64)}
	must(acme.Call(ctx, "open", open))

	planted = append(planted, "data in folder", "source in table", "module in table", "case in table",
		"input in table", "objective in table")
	wantPlanted := func(tenant string) {
		t.Helper()
		f := search(t, s, v, tenant)
		if missing := slices.DeleteFunc(slices.Clone(planted), func(p string) bool { return f[p] }); len(missing) > 0 {
			t.Errorf("%s lacks %q", tenant, missing)
		}
	}
	wantPlanted("acme")

	must(s.Client.DeleteTenant(ctx, "acme"))
	if _, err := acme.Me(ctx); !errors.Is(err, contracts.Forbidden) {
		t.Errorf("its key gets %v", err)
	}
	checkIntegrity(t, s)
	if d := must(s.Client.TenantDeletion(ctx, "acme", time.Minute)); !d.Ended() || len(d.Unreached) > 0 {
		t.Fatalf("the deletion is %+v", d)
	}
	if left := search(t, s, v, "acme"); len(left) > 0 {
		t.Errorf("the deletion left %v", left)
	}
	checkIntegrity(t, s)

	wantPlanted("acme2")
	again := contracts.CallRequest{Tool: "echo", Input: []byte(`{"text": "still"}`)}
	if receipt := must(other.Call(ctx, "again", again)); string(receipt.Output) != `"still"` {
		t.Errorf("the other tenant's call gave %+v", receipt)
	}
	_, errCreate := s.Client.CreateTenant(ctx, "acme")
	_, errResume := s.Client.ResumeTenant(ctx, "acme")
	if !errors.Is(errCreate, contracts.IdempotencyConflict) || !errors.Is(errResume, contracts.IdempotencyConflict) {
		t.Errorf("creating it again gave %v, and resuming it %v", errCreate, errResume)
	}
	for kind, want := range map[string]string{"audit": `"action":"secret.set"`, "invocation": `"state":"cancelled"`} {
		query := storage.Query{
			Kind:   kind,
			Tenant: "acme",
			Scope:  map[string]string{"invocation": "shop"}[kind],
			Limit:  99,
		}
		holds := func(r storage.Record) bool { return bytes.Contains(r.Value, []byte(want)) }
		if !slices.ContainsFunc(must(s.Config.Store.Scan(ctx, query)), holds) {
			t.Errorf("no %s has %s", kind, want)
		}
	}
}

func TestATombstoneOfALiveTenantIsDamage(t *testing.T) {
	t.Parallel()
	s := qilbeetest.StartWithoutExecutor(t, refserver.Config{})
	must(s.Client.CreateTenant(t.Context(), "acme"))
	record := storage.Record{Key: storage.Key{Kind: "tool", Tenant: "acme", Scope: "shop", ID: "echo"}}
	must(0, storage.Apply(t.Context(), s.Config.Store, storage.Change{Writes: []storage.Record{record.Tombstone()}}))
	walker, _ := storage.AsWalker(s.Config.Store)
	summary := must(integrity.Check(t.Context(), walker, refserver.RecordKinds(), func(integrity.Damage) {}))
	if summary.Kinds["tool"].Damaged != 1 {
		t.Errorf("the check found %+v", summary.Count)
	}
}
