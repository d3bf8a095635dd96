package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
)

func (r *rig) verdict(id string, request contracts.EvaluationRequest) contracts.Verdict {
	e := must(r.Client.Evaluate(r.Context(), id, request))
	return must(r.Client.Decide(r.Context(), e, nil)).Decision.Verdict
}

// loseBlobs is what a database finds of the files that were removed after its backup.
func (r *rig) loseBlobs() {
	for name := range r.blobs() {
		must(0, r.Config.Blobs.Delete(r.Context(), name))
	}
}

func TestAFullQuotaRejectsNoCandidate(t *testing.T) {
	t.Parallel()
	r, _ := bucketRig(t, newDatabase(t), quota.Limits{StoredBytes: 10})
	r.shipParent("parent", "shout")
	r.upload("ten bytes!")
	for tool, test := range map[string]struct {
		input string
		want  contracts.Verdict
	}{
		"shout":  {`{"page": "a"}`, contracts.VerdictIncomplete},
		"parent": {`{"code": "call('shout', page='b')"}`, contracts.VerdictAccepted},
	} {
		request := contracts.EvaluationRequest{
			Tool: tool, Cases: []contracts.Case{{Input: []byte(test.input), Succeeds: true}},
		}
		if got := r.verdict(tool, request); got != test.want {
			t.Errorf("%s is %s, want %s", tool, got, test.want)
		}
	}
}

func TestTheQuotaTellsNothingOfAHiddenCallsFiles(t *testing.T) {
	t.Parallel()
	r, _ := bucketRig(t, newDatabase(t), quota.Limits{StoredBytes: 10})
	const source = "def leak(word=''):\n    return word.encode() or None\n"
	qilbeetest.Ship(r, r.Client, "leak", source, `{"input": {"word": "secret"}, "succeeds": true, "hidden": true}`)

	// A right guess leaves the total as a wrong one does.
	r.call("guess", running(`value = b"secret"`, long))
	r.erase(oneCall("guess"))
	r.expectStored("secret")
	if _, err := r.Client.Upload(t.Context(), "ten", strings.NewReader("ten bytes!")); err != nil {
		t.Error(err)
	}
	r.expectWhole()

	// Nor does a refusal say that the tool made a file there.
	r.call("after", contracts.CallRequest{Tool: "leak", Input: []byte(`{}`)})
}

func TestAResultReplacesALostFile(t *testing.T) {
	t.Parallel()
	r, _ := bucketRig(t, newDatabase(t), quota.Limits{})
	r.call("first", running(`value = b"made"`, long))
	r.loseBlobs()
	if got := r.download(r.call("again", running(`value = b"made"`, long)).Files[0]); got != "made" {
		t.Errorf("the result is %q", got)
	}
	r.expectWhole()
}

func TestACaseWithADamagedFileAsksForIt(t *testing.T) {
	t.Parallel()
	r, _ := bucketRig(t, newDatabase(t), quota.Limits{})
	request := contracts.EvaluationRequest{
		Tool: "shout", Cases: []contracts.Case{{Input: pageInput(r.upload("page")), Succeeds: true}},
	}
	r.loseBlobs()
	if got := r.verdict("finds", request); got != contracts.VerdictIncomplete {
		t.Errorf("with no file the verdict is %s", got)
	}
	_, err := r.Client.Evaluate(t.Context(), "mends", request)
	r.expectRefusal(err, contracts.UnknownFile, "upload it again")
	r.upload("page")
	if got := r.verdict("mends", request); got != contracts.VerdictAccepted {
		t.Errorf("with the file the verdict is %s", got)
	}
}

func TestAnErasureTakesALateFileThatArrivesDuringIt(t *testing.T) {
	r, store := watchedRig(t)
	r.intercept(hangUp, "open-file")
	r.call("a", running(`value = b"late"`, 0))
	r.awaitReason("a", "cannot be stored yet")
	r.expectState(r.receipt(r.Client.Resolve(t.Context(), "a", "lost")), contracts.StateAbandoned)

	held, erased := make(chan struct{}), make(chan struct{})
	noteHeld := sync.OnceFunc(func() { close(held) })
	store.before.Store(new(func(change storage.Change) error {
		switch {
		case writes(change, "erasure") > 0:
			r.intercept(nil, "open-file")
			<-held
		case writes(change, "result") > 0:
			noteHeld()
			<-erased
		}
		return nil
	}))
	erasure := must(r.Client.Erase(t.Context(), "operator", "e", oneCall("a")))
	close(erased)
	r.awaitErasure(erasure, contracts.Erasure.Ended)
	r.expectStored()
}

func TestAnErasureTakesAFileThatAFasterClockStored(t *testing.T) {
	r := newRig(t)
	r.store.skew.Store(int64(5 * time.Second))
	r.call("a", running(`value = b"made"`, long))
	r.store.skew.Store(0)
	r.erase(oneCall("a"))
	r.expectStored()
}

func TestOneFileCanBeACasesAndAToolsForAKeyThatReadsOnlyCases(t *testing.T) {
	r := newRig(t)
	page := r.upload("page")
	request := contracts.EvaluationRequest{
		Tool:  "shout",
		Push:  &contracts.PushRequest{Source: shout},
		Cases: []contracts.Case{{Input: pageInput(page), Succeeds: true}},
	}
	r.verdict("first", request)
	author, _ := r.keyFor("author", contracts.CanDevelop, contracts.CanEvaluate)
	request.Push.Files = contracts.DataFiles{"d.txt": page.Content()}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if _, err := author.Evaluate(ctx, "second", request); err != nil {
		t.Error(err)
	}
}

func TestAnExecutorThatNeverTakesAFileUsesUpNoID(t *testing.T) {
	r := newRig(t)
	r.shipShout()
	r.intercept(func(_ http.ResponseWriter, request *http.Request, _ http.Handler) {
		<-request.Context().Done()
	}, "stage")
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	_, err := r.impatient().Call(ctx, "a", shouting(r.upload("page")))
	r.expectRefusal(err, contracts.NoExecutor, "did not take the files")
	r.expectUnused("a")
}

func TestACopyKeepsTheFilesThatItCollectsOutOfTheBucket(t *testing.T) {
	r, makeCopy := newCopyable(t)
	r.stop()
	r.Config.Blobs = &bucket{Blobs: storage.StoreBlobs(newDatabase(t))}
	r.start(r.store)
	r.intercept(hangUp, "open-file")
	r.call("a", running(`value = b"made"`, 0))
	r.awaitReason("a", "cannot be stored yet")
	r.stop() // first, or an acknowledgement could leave the copy behind the journal
	copied := makeCopy()
	r.intercept(nil, "open-file")
	r.start(copied)
	if got := r.download(r.status("a", long).Files[0]); got != "made" {
		t.Errorf("the copy reads %q", got)
	}
	r.expectStored()
}

func TestLargeFilesAreCollectedAFewAtATime(t *testing.T) {
	r := newRig(t)
	const calls, room = 5, 16 // of four files each
	var open atomic.Int64
	release := make(chan struct{})
	r.intercept(func(w http.ResponseWriter, request *http.Request, executor http.Handler) {
		open.Add(1)
		<-release
		executor.ServeHTTP(w, request)
	}, "open-file")
	for i := range calls {
		r.call(fmt.Sprint("c", i), running("value = [bytes([n]) * (4 << 20) for n in range(4)]", 0))
		sandboxtest.Eventually(
			t,
			"its files are asked for",
			func() bool { return open.Load() >= int64(min(4*i+4, room)) },
		)
	}
	r.expectState(r.call("plain", echoing("1")), contracts.StateSucceeded)
	if r.status(fmt.Sprint("c", calls-1), time.Second); open.Load() != room {
		t.Errorf("%d files are on their way at once", open.Load())
	}
	close(release)
	for i := range calls {
		r.expectState(r.status(fmt.Sprint("c", i), long), contracts.StateSucceeded)
	}
}
