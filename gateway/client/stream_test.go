package client_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/qilbee/quota"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestAFileComesBackAsItWent(t *testing.T) {
	c := qilbeetest.StartWithoutExecutor(t, refserver.Config{}).Client
	for _, content := range []string{"", "a,b\n", strings.Repeat("0123456789", 300_000)} {
		file, err := c.Upload(t.Context(), "a&b é.CSV", strings.NewReader(content))
		if err != nil || file.MediaType != "text/csv" || file.Size != int64(len(content)) {
			t.Fatalf("got %+v, %v", file, err)
		}
		var got bytes.Buffer
		if err := c.Download(t.Context(), file, &got); err != nil || got.String() != content {
			t.Errorf("%d of %d bytes came back: %v", got.Len(), len(content), err)
		}
	}
	file, _ := client.DescribeFile("a", strings.NewReader("before"))
	if err := c.PutFile(t.Context(), file, strings.NewReader("after!")); !errors.Is(err, contracts.InvalidRequest) {
		t.Errorf("other bytes gave %v", err)
	}
	if err := c.PutFile(t.Context(), file, strings.NewReader("bef")); err == nil ||
		!strings.Contains(err.Error(), "changed while") {
		t.Errorf("fewer bytes gave %v", err)
	}
	if err := c.Download(t.Context(), file, io.Discard); !errors.Is(err, contracts.NotFound) {
		t.Errorf("a file that was never stored gave %v", err)
	}
}

func TestAnUploadOverTheQuotaGetsItsRefusal(t *testing.T) {
	c := qilbeetest.StartWithoutExecutor(t, refserver.Config{Limits: quota.Limits{StoredBytes: 1 << 20}}).Client
	if _, err := c.Upload(
		t.Context(),
		"a",
		bytes.NewReader(make([]byte, 64<<20)),
	); !errors.Is(
		err,
		contracts.LimitExceeded,
	) {
		t.Errorf("got %#v", err)
	}
}

func TestABackOffOutlastsThePatience(t *testing.T) {
	pauses := 0
	c := scripted(t, 1, full, full, full, succeeded).WithBackOff(func(time.Duration) bool {
		pauses++
		return true
	})
	if _, err := c.Call(t.Context(), id, empty); err != nil || pauses != 3 {
		t.Errorf("after %d pauses: %v", pauses, err)
	}
}

func TestAnUploadIsRepeatedAndNeverUnknown(t *testing.T) {
	file, _ := client.DescribeFile("a", strings.NewReader("content"))
	stored := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got, _ := io.ReadAll(r.Body); string(got) != "content" {
			t.Errorf("the repeat sent %q", got)
		}
		io.WriteString(w, `{"digest": "`+string(file.Digest)+`"}`)
	})
	if err := scripted(
		t,
		time.Minute,
		hangUp,
		stored,
	).PutFile(
		t.Context(),
		file,
		strings.NewReader("content"),
	); err != nil {
		t.Error(err)
	}
	for kind, reply := range foreignReplies {
		err := scripted(t, 1, reply).PutFile(t.Context(), file, strings.NewReader("content"))
		if refusal, ok := errors.AsType[*contracts.Error](err); !ok || refusal.Code != contracts.Unavailable ||
			refusal.Inconclusive {
			t.Errorf("%s gave %#v", kind, err)
		}
	}
}

func TestADownloadIsResumedAndVerified(t *testing.T) {
	file, _ := client.DescribeFile("a", strings.NewReader("content"))
	serve := func(body string) http.Handler { return answer(200, body, "Content-Type", "application/octet-stream") }
	var got strings.Builder
	c := scripted(t, time.Minute, serve("con"), hangUp, serve("c"), serve("content"))
	if err := c.Download(t.Context(), file, &got); err != nil || got.String() != "content" {
		t.Errorf("got %q, %v", got.String(), err)
	}
	for _, body := range []string{"CONTENT", "conten", "contents"} {
		if err := scripted(t, 1, serve(body)).Download(t.Context(), file, io.Discard); err == nil {
			t.Errorf("%q was taken", body)
		}
	}
}

func TestEventsResumeAfterACut(t *testing.T) {
	stream := func(after, body string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Last-Event-ID"); got != after {
				t.Errorf("it resumed after %q, want %q", got, after)
			}
			answer(200, body, "Content-Type", "text/event-stream").ServeHTTP(w, r)
		})
	}
	events, err := client.Collect(scripted(
		t,
		time.Minute,
		stream(
			"",
			": hello\n\nevent: logs\nid: 1\ndata: {\"logs\": \"a\"}\n\nevent: logs\nid: 2\ndata: {\"logs\": \"b\"}\n",
		),
		hangUp,
		stream("1", "event: new\ndata: ?\n\nevent:logs\r\nid:2\r\ndata:{\"logs\":\r\ndata:\"b\"}\r\n\r\n"+
			"event: end\ndata: {\"state\": \"failed\"}\n\n"),
	).Events(t.Context(), id))
	if err != nil || len(events) != 3 || events[0].Logs+events[1].Logs != "ab" || events[2].State != "failed" {
		t.Errorf("got %+v, %v", events, err)
	}
}
