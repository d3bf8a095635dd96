package gateway_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/sqlite"
)

const shout = "def shout(page: bytes) -> bytes:\n    return page.upper()\n"

// bucket is blobs on a database of their own, which can be made to fail.
type bucket struct {
	storage.Blobs
	failure atomic.Pointer[error]
}

func (b *bucket) Put(ctx context.Context, name string, size int64, content io.Reader) error {
	if err := b.failure.Load(); err != nil {
		return *err
	}
	return b.Blobs.Put(ctx, name, size, content)
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := b.failure.Load(); err != nil && !errors.Is(*err, storage.ErrFull) {
		return nil, *err
	}
	return b.Blobs.Get(ctx, name)
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	if err := b.failure.Load(); err != nil {
		return *err
	}
	return b.Blobs.Delete(ctx, name)
}

func newDatabase(t *testing.T) *sqlite.Store {
	store := must(sqlite.Open(t.Context(), t.TempDir()+"/q.db"))
	t.Cleanup(func() { store.Close() })
	return store
}

func bucketRig(t *testing.T, store storage.Store, limits quota.Limits) (*rig, *bucket) {
	b := &bucket{Blobs: storage.StoreBlobs(newDatabase(t))}
	r := rigWith(t, refserver.Config{Store: store, Blobs: b, Limits: limits})
	r.shipShout()
	return r, b
}

func (r *rig) shipShout() {
	qilbeetest.Ship(r, r.Client, "shout", shout, `{"input": {"page": ""}, "succeeds": true}`)
}

func (r *rig) upload(content string) contracts.File {
	return must(r.Client.Upload(r.Context(), "page.txt", strings.NewReader(content)))
}

func pageInput(file contracts.File) json.RawMessage {
	return must(json.Marshal(map[string]any{"page": file}))
}

func shouting(file contracts.File) contracts.CallRequest {
	return contracts.CallRequest{Tool: "shout", Input: pageInput(file), WaitMS: new(long.Milliseconds())}
}

func (r *rig) download(file contracts.File) string {
	r.Helper()
	var content strings.Builder
	if err := r.Client.Download(r.Context(), file, &content); err != nil {
		r.Fatal(err)
	}
	return content.String()
}

// blobs returns the contents of all the blobs by name, but for the empty one that shout's case makes.
func (r *rig) blobs() map[string]string {
	blobs, contents := r.Config.Blobs, map[string]string{}
	if blobs == nil {
		blobs = storage.StoreBlobs(r.store)
	}
	for name, err := range blobs.Names(r.Context()) {
		must(0, err)
		if blob, err := blobs.Get(r.Context(), name); err == nil {
			if content, _ := io.ReadAll(blob); len(content) > 0 {
				contents[name] = string(content)
			}
			blob.Close()
		}
	}
	return contents
}

func (r *rig) stored() (contents []string) {
	for _, content := range r.blobs() {
		contents = append(contents, content)
	}
	slices.Sort(contents)
	return contents
}

func (r *rig) expectStored(want ...string) {
	r.Helper()
	if got := r.stored(); !slices.Equal(got, want) {
		r.Errorf("the blobs are %q, want %q", got, want)
	}
}

func (r *rig) awaitStored(want ...string) {
	r.Helper()
	sandboxtest.Eventually(
		r,
		fmt.Sprintf("the blobs are %q", want),
		func() bool { return slices.Equal(r.stored(), want) },
	)
}

func (s *watchedStore) Walk(ctx context.Context, after storage.Key) ([]storage.Record, error) {
	return s.Store.(storage.Walker).Walk(ctx, after)
}

func (r *rig) faults() (faults []string) {
	kinds := refserver.RecordKindsWith(r.Config.Blobs)
	must(integrity.Check(r.Context(), r.store.Store.(storage.Walker), kinds, func(d integrity.Damage) {
		faults = append(faults, d.Kind+": "+d.Fault)
	}))
	return faults
}

func (r *rig) expectWhole() {
	r.Helper()
	if faults := r.faults(); len(faults) > 0 {
		r.Errorf("the check found %q", faults)
	}
}

func TestOneContentIsStoredOnceAndGoesWithItsLastHolder(t *testing.T) {
	onBothDatabases(t, func(r *rig) {
		r.shipShout()
		page := r.upload("page")
		var calls sync.WaitGroup
		for i := range 12 {
			// Each upload renews the hold that the other calls are reading through.
			calls.Go(func() {
				r.expectState(r.call(fmt.Sprint("c", i), shouting(r.upload("page"))), contracts.StateSucceeded)
			})
		}
		calls.Wait()
		r.awaitStored("PAGE", "page")
		for i := range 11 {
			calls.Go(func() { r.erase(oneCall(fmt.Sprint("c", i))) })
		}
		calls.Wait()
		if got := r.download(page) + r.download(r.status("c11", 0).Files[0]); got != "pagePAGE" {
			r.Errorf("the last holder has %q", got)
		}
		r.expectWhole()
		r.erase(oneCall("c11"))
		r.expectStored()
		r.expectWhole()
	})
}

func TestACallThatRacesAnErasureGetsItsFileOrARefusal(t *testing.T) {
	r, store := watchedRig(t)
	r.shipShout()
	page := r.upload("page")
	r.call("first", shouting(page))
	var once sync.Once
	store.before.Store(new(func(change storage.Change) error {
		if writes(change, "input") > 0 && writes(change, "file_hold") > 0 {
			once.Do(func() { r.erase(oneCall("first")) })
		}
		return nil
	}))
	_, err := r.Client.Call(r.Context(), "second", shouting(page))
	r.expectRefusal(err, contracts.UnknownFile, "upload it first")
	r.expectUnused("second")
	r.expectStored()
	r.expectWhole()
}

func TestUploadsExpireAndRetentionTakesFiles(t *testing.T) {
	r := newRig(t)
	r.shipShout()
	r.upload("unnamed")
	r.upload("renewed")
	r.call("old", shouting(r.upload("named")))
	r.call("reused", shouting(r.upload("wanted")))
	r.store.skew.Store(int64(20 * time.Hour))
	r.upload("renewed")
	r.upload("wanted")
	r.store.skew.Store(int64(25 * time.Hour))
	r.awaitStored("NAMED", "WANTED", "named", "renewed", "wanted")

	must(r.Client.SetRetention(r.Context(), "operator", contracts.Retention{KeepMS: time.Hour.Milliseconds()}))
	r.awaitStored("renewed", "wanted")
	r.store.skew.Store(int64(50 * time.Hour))
	r.awaitStored()
	r.expectWhole()
}

func TestAnErasureTakesTheFilesOfCasesAndLeavesThoseOfTools(t *testing.T) {
	r := newRig(t)
	request := contracts.EvaluationRequest{
		Tool: "shout",
		Push: &contracts.PushRequest{Source: shout, Files: contracts.DataFiles{"d.txt": r.upload("data").Content()}},
	}
	for _, content := range []string{"shown", "hidden", "other"} {
		c := contracts.Case{Input: pageInput(r.upload(content)), Succeeds: true, Hidden: content == "hidden"}
		request.Cases = append(request.Cases, c)
	}
	e := must(r.Client.Decide(r.Context(), must(r.Client.Evaluate(r.Context(), "e", request)), nil))
	must(r.Client.Publish(r.Context(), "shout", contracts.PublishRequest{Decision: e.ID}))
	for _, content := range []string{"shown", "hidden"} {
		r.call(content, shouting(r.upload(content)))
		r.erase(oneCall(content))
	}
	r.expectStored("OTHER", "data", "other")

	r.call("repaired", shouting(r.upload("failed on")))
	must(
		r.Client.Develop(
			r.Context(),
			"d",
			contracts.DevelopmentRequest{Tool: "shout", From: "repaired", Expected: []byte("1")},
		),
	)
	must(r.Client.InScope("elsewhere").Upload(r.Context(), "loose", strings.NewReader("loose")))
	if erasure := r.erase(everything); !erasure.Complete() {
		r.Errorf("the erasure is %+v", erasure)
	}
	r.expectStored("data")
	r.expectState(r.call("after", shouting(r.upload("after"))), contracts.StateSucceeded)
	r.expectWhole()
}

func TestErasingACallWithAnInlineFileTakesTheCaseThatHasItAsAFixture(t *testing.T) {
	r := newRig(t)
	request := contracts.EvaluationRequest{Tool: "shout", Push: &contracts.PushRequest{Source: shout}}
	for _, content := range []string{"abc", "other"} {
		request.Cases = append(request.Cases, contracts.Case{Input: pageInput(r.upload(content)), Succeeds: true})
	}
	e := must(r.Client.Decide(r.Context(), must(r.Client.Evaluate(r.Context(), "e", request)), nil))
	must(r.Client.Publish(r.Context(), "shout", contracts.PublishRequest{Decision: e.ID}))
	inline := shouting(contracts.File{})
	inline.Input = []byte(`{"page": {"name": "page.txt", "base64": "YWJj"}}`)
	r.call("inline", inline)
	r.erase(oneCall("inline"))
	r.expectStored("OTHER", "other")
}

func TestARepairsCaseOutlivesItsCall(t *testing.T) {
	r := newRig(t)
	r.shipShout()
	r.call("wrong", shouting(r.upload("page")))
	must(
		r.Client.Develop(
			r.Context(),
			"d",
			contracts.DevelopmentRequest{Tool: "shout", From: "wrong", Expected: []byte("1")},
		),
	)
	r.store.skew.Store(int64(25 * time.Hour))
	must(r.Client.SetRetention(r.Context(), "operator", contracts.Retention{KeepMS: time.Hour.Milliseconds()}))
	r.awaitStored("page")
}

func TestTheQuota(t *testing.T) {
	t.Parallel()
	r, _ := bucketRig(t, newDatabase(t), quota.Limits{StoredBytes: 10})
	page := r.upload("sixsix")
	_, err := r.Client.Upload(r.Context(), "more", strings.NewReader("fiver"))
	r.expectRefusal(err, contracts.LimitExceeded, "stores 6 bytes of files, and its quota of 10 bytes")

	// A call that has run must settle, and the next is refused before it does.
	r.expectState(r.call("over", shouting(page)), contracts.StateSucceeded)
	_, err = r.Client.Call(r.Context(), "next", shouting(page))
	r.expectRefusal(err, contracts.LimitExceeded, "shout returns files")
	r.expectUnused("next")
	r.expectState(r.call("over", shouting(page)), contracts.StateSucceeded)
	r.expectState(r.call("plain", echoing("1")), contracts.StateSucceeded)

	r.erase(oneCall("over"))
	r.upload("ten bytes!")
}

func TestAHiddenCallsFilesAreNotInTheTotal(t *testing.T) {
	t.Parallel()
	r, _ := bucketRig(t, newDatabase(t), quota.Limits{StoredBytes: 10})
	qilbeetest.Ship(r, r.Client, "shout", shout, `{"input": {"page": "secret"}, "succeeds": true, "hidden": true}`)
	r.expectStored("SECRET")
	r.upload("four")
	// Its guess counts as any upload would.
	r.upload("SECRET")
	_, err := r.Client.Upload(r.Context(), "more", strings.NewReader("1"))
	r.expectRefusal(err, contracts.LimitExceeded, "stores 10 bytes")
}

func TestAFailingBucketUsesUpNoID(t *testing.T) {
	t.Parallel()
	r, b := bucketRig(t, newDatabase(t), quota.Limits{})
	page := r.upload("page")
	for cause, code := range map[error]contracts.Code{storage.ErrFull: contracts.DiskFull, storage.ErrUnavailable: contracts.Unavailable} {
		b.failure.Store(&cause)
		_, err := r.impatient().Upload(r.Context(), "more", strings.NewReader("more"))
		r.expectRefusal(err, code, "storage for files")
	}
	b.failure.Store(&storage.ErrUnavailable)
	_, err := r.impatient().Call(r.Context(), "a", shouting(page))
	r.expectRefusal(err, contracts.Unavailable, "storage for files")
	r.expectUnused("a")
	r.expectState(r.call("plain", echoing("1")), contracts.StateSucceeded)
	blame := func(d integrity.Damage) { r.Errorf("an outage was taken for %+v", d) }
	_, err = integrity.Check(r.Context(), r.store.Store.(storage.Walker), refserver.RecordKindsWith(b), blame)
	if !errors.Is(err, storage.ErrUnavailable) {
		r.Errorf("the check ended with %v", err)
	}

	b.failure.Store(&storage.ErrFull)
	request := shouting(page)
	request.WaitMS = new(int64(0))
	sandboxtest.Eventually(r, "the receipt says why it is open", func() bool {
		receipt := r.call("a", request)
		return receipt.State == contracts.StateUnknown && strings.Contains(receipt.Reason, "storage for files is full")
	})
	b.failure.Store(nil)
	if got := r.download(r.status("a", long).Files[0]); got != "PAGE" {
		r.Errorf("the result is %q", got)
	}
	r.expectDispatches("a", 1)

	b.failure.Store(&storage.ErrFull)
	erasure := r.awaitErasure(
		must(r.Client.Erase(r.Context(), "operator", "e", oneCall("a"))),
		func(e contracts.Erasure) bool {
			return e.WaitingFor == "the removal of files" || e.Ended()
		},
	)
	r.expectStored("PAGE", "page")
	b.failure.Store(nil)
	if r.awaitErasure(erasure, contracts.Erasure.Ended); erasure.Ended() {
		r.Error("the erasure ended before the bytes had gone")
	}
	r.expectStored()
}

func TestACutOffUploadLeavesNothing(t *testing.T) {
	r := newRig(t)
	content := bytes.Repeat([]byte(rand.Text()), 200_000)
	connection := must(net.Dial("tcp", strings.TrimPrefix(r.URL, "http://")))
	defer connection.Close()
	fmt.Fprintf(
		connection,
		"PUT /v1/scopes/default/files/%s HTTP/1.1\r\nHost: q\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		digest.Bytes(content),
		r.Token,
		len(content),
		content[:len(content)-1],
	)
	must(0, connection.(*net.TCPConn).CloseWrite())
	response := must(http.ReadResponse(bufio.NewReader(connection), nil))
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	if !bytes.Contains(body, fmt.Append(nil, "cut off after ", len(content)-1)) {
		r.Errorf("the answer is %s", body)
	}
	sandboxtest.Eventually(r, "its chunks are gone", func() bool {
		chunks := must(r.store.Scan(r.Context(), storage.Query{Kind: storage.BlobChunks, Limit: 100}))
		return !slices.ContainsFunc(
			chunks,
			func(c storage.Record) bool { return bytes.Contains(c.Value, content[:26]) },
		)
	})
	r.expectWhole()
}

func TestADamagedFileIsNeverServedAndAnUploadMendsIt(t *testing.T) {
	r := newRig(t)
	r.shipShout()
	for _, size := range []int{1, 100_000} {
		content := strings.Repeat("page", size) + "end"
		page := r.upload(content)
		for _, chunk := range must(r.store.Scan(r.Context(), storage.Query{Kind: storage.BlobChunks, Limit: 100})) {
			chunk.Value = bytes.ReplaceAll(chunk.Value, []byte("pageend"), []byte("pageund"))
			must(0, r.store.Commit(r.Context(), storage.Change{Writes: []storage.Record{chunk}}))
		}
		if faults := r.faults(); len(faults) == 0 || !strings.Contains(faults[0], "missing or damaged") {
			r.Errorf("the check found %q", faults)
		}
		var got strings.Builder
		if err := r.impatient().Download(r.Context(), page, &got); err == nil || got.Len() == len(content) {
			r.Errorf("%d bytes were served, with %v", got.Len(), err)
		}
		id := fmt.Sprint("c", size)
		_, err := r.Client.Call(r.Context(), id, shouting(page))
		r.expectRefusal(err, contracts.UnknownFile, "damaged or missing: upload it again")
		r.expectUnused(id)
		r.expectState(r.call(id, shouting(r.upload(content))), contracts.StateSucceeded)
		r.expectWhole()
		r.erase(oneCall(id))
	}
}

func TestFilesInTheDatabaseOutliveTheComingOfABucket(t *testing.T) {
	r := newRig(t)
	r.shipShout()
	page := r.upload("page")
	config, b := r.Config, &bucket{Blobs: storage.StoreBlobs(newDatabase(t))}
	config.Blobs = b
	later := &rig{T: t, Server: qilbeetest.StartWithoutExecutor(t, config), store: r.store}
	later.upload("new")
	if got := later.download(page); got != "page" {
		r.Errorf("the old file is %q", got)
	}
	later.expectStored("new")
	r.expectStored("page")
}

func TestPromotionCarriesDataAndARevisionKeepsIt(t *testing.T) {
	r := newRig(t)
	const source = "# /// script\n# [tool.qilbee]\n# files = ['d.txt']\n# ///\nDATA = open('d.txt').read()\ndef run(): return DATA\n"
	push := contracts.PushRequest{Source: source}
	_, err := r.Client.Push(r.Context(), "table", push)
	r.expectRefusal(err, contracts.InvalidSource, "declares data files")

	push.Files = contracts.DataFiles{"d.txt": r.upload("data").Content()}
	e := must(r.Client.Evaluate(r.Context(), "e", contracts.EvaluationRequest{
		Tool: "table", Push: &push, Cases: []contracts.Case{{Input: []byte(`{}`), Expected: []byte(`"data"`)}},
	}))
	must(
		r.Client.Publish(
			r.Context(),
			"table",
			contracts.PublishRequest{Decision: must(r.Client.Decide(r.Context(), e, nil)).ID},
		),
	)
	r.store.skew.Store(int64(25 * time.Hour))
	qilbeetest.Ship(r, r.Client, "table", source+"# revised\n", `{"input": {}, "expected": "data"}`)

	production := r.Client.InScope("production")
	promoted := must(
		production.Push(
			r.Context(),
			"table",
			contracts.PushRequest{Promote: contracts.Promotion{Scope: "default", Artifact: e.Candidate}},
		),
	)
	request := contracts.CallRequest{Tool: "table", Input: []byte(`{}`), Draft: promoted.Digest}
	if receipt := r.receipt(production.Call(r.Context(), "a", request)); string(receipt.Output) != `"data"` {
		r.Errorf("the promoted tool gave %+v", receipt.Result)
	}
	r.expectWhole()
}

func TestChildrenPassFiles(t *testing.T) {
	r := newRig(t)
	r.shipShout()
	r.shipParent("parent", "shout")
	receipt := r.call(
		"tree",
		parentRunning("parent", `value = call("shout", page=call("shout", page=b"made by the parent"))`, long),
	)
	if len(receipt.Files) != 1 || r.download(receipt.Files[0]) != "MADE BY THE PARENT" {
		r.Fatalf("the result is %+v, %+v", receipt.Result, receipt.Error)
	}
	guess := fmt.Sprintf("value = call('shout', page=%s)", must(json.Marshal(r.upload("not given"))))
	failure := r.call("guess", parentRunning("parent", guess, long)).Error
	if failure == nil || !strings.Contains(failure.Message, "not_started") {
		r.Errorf("a parent passed on a file that it was not given: %+v", failure)
	}
	r.expectWhole()
	r.erase(oneCall(receipt.Children[1]))
	r.expectStored("not given")
}

func TestARestoreFindsTheFilesThatItLost(t *testing.T) {
	t.Parallel()
	db := &restorable{T: t}
	db.restore(t.TempDir() + "/q.db")
	r, _ := bucketRig(t, db, quota.Limits{})
	r.call("before", shouting(r.upload("before")))
	backup := db.backup()
	r.call("lost", shouting(r.upload("lost")))
	r.awaitAcknowledgement("lost")
	r.stopCollection()
	r.call("kept", shouting(r.upload("kept")))

	db.restore(backup)
	r.intercept(nil, "acknowledge", "unacknowledged")
	r.recoverCalls()
	got := r.download(r.status("before", 0).Files[0]) + r.download(r.status("kept", long).Files[0])
	if got != "BEFOREKEPT" {
		r.Errorf("the calls have %q", got)
	}
	r.expectStored("BEFORE", "KEPT", "KEPT", "LOST", "before", "kept", "lost")
	r.store.skew.Store(int64(8 * 24 * time.Hour))
	r.awaitStored("BEFORE", "KEPT", "before")
}

func TestAnyGatewayServesTheEventsOfARunningCall(t *testing.T) {
	r := newRig(t)
	marker := sandboxtest.NewMarker()
	r.call(
		"a",
		running("import qilbee; print('one'); qilbee.progress(1, 4, 'é'); "+marker.Raise()+".wait(); print('two')", 0),
	)
	var logs string
	var last contracts.CallEvent
	var progress contracts.Progress
	for event, err := range r.replica().Client.Events(r.Context(), "a") {
		must(0, err)
		logs, last = logs+event.Logs, event
		if event.Progress != nil {
			progress = *event.Progress
		}
		if logs == "one\n" && progress.Done > 0 {
			sandboxtest.Eventually(r, "the tool is waiting", marker.Raised)
			marker.Lower()
		}
	}
	if logs != "one\ntwo\n" || last.State != contracts.StateSucceeded ||
		progress != (contracts.Progress{Done: 1, Total: 4, Message: "é"}) {
		r.Errorf("got the logs %q, %+v and %+v", logs, progress, last)
	}
	stranger, _ := r.keyFor("stranger", contracts.CanInvoke)
	_, err := client.Collect(stranger.Events(r.Context(), "a"))
	r.expectRefusal(err, contracts.Forbidden, "")
}
