package exchange_test

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/exchange"
)

const (
	rawSecret = "raw/secret+value"
	realID    = "call-0123456789"
)

func record(t *testing.T, serve http.HandlerFunc) (*exchange.Recorder, http.RoundTripper, string) {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	recorder := exchange.NewRecorder(map[string]string{
		rawSecret: contracts.SecretPlaceholder("KEY"), realID: contracts.CaseInvocationID,
	})
	return recorder, recorder.Wrap(server.Client().Transport), server.URL
}

func TestARecordingHasNoCredentialsAndReplays(t *testing.T) {
	const token, cookie, signature = "given/token+0123456789", "cookie-0123456789", "signed-0123456789"
	const own = "own-bearer-0123456789"
	recorder, live, base := record(t, func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/login":
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Encoding", "gzip")
			w.Header().Set("Set-Cookie", "sid="+cookie)
			w.Header().Set("Link", "</next?page=2&sig="+signature+">")
			compressed := gzip.NewWriter(w)
			fmt.Fprintf(
				compressed,
				`{"z": 9007199254740993, "access_token": %q, "token": "word", "c": %q}`,
				token,
				cookie,
			)
			compressed.Close()
		case "/echo":
			fmt.Fprint(w, r.Header.Get("Authorization"))
		default:
			w.Write([]byte{0, 255})
		}
	})
	tool := func(to http.RoundTripper, secret, id string) string {
		var replies []string
		call := func(line, body string, headers ...string) string {
			reply, err := send(t.Context(), to, strings.Replace(line, " ", " "+base, 1), body, headers...)
			if err != nil {
				t.Fatal(err)
			}
			replies = append(replies, reply)
			return reply
		}
		form := url.Values{"client_secret": {secret}, "password": {"hunter2"}, "user": {"ann"}}
		var login struct {
			Token string `json:"access_token"`
		}
		strictjson.Unmarshal([]byte(call("POST /login", form.Encode(), formType)), &login)
		call("GET /echo?api_key=abc123&t="+url.QueryEscape(login.Token), "", "Authorization: Bearer "+own)
		call("POST /a", fmt.Sprintf(`{"as": %q, "ref": %q}`, login.Token, id), "Idempotency-Key: "+id)
		call("POST /b", multipart(id, "hunter2", "one"), "Content-Type: multipart/form-data; boundary="+id)
		return strings.Join(replies, " ")
	}
	tool(live, rawSecret, realID)
	exchanges, err := recorder.Exchanges()
	if err != nil {
		t.Fatal(err)
	}
	encoded, _ := strictjson.Marshal(exchanges)
	for _, private := range []string{"0123456789", "raw", "hunter2", "abc123", "Date", "Cookie", "gzip"} {
		if strings.Contains(string(encoded), private) {
			t.Errorf("%s is in %s", private, encoded)
		}
	}
	for _, kept := range []string{
		`9007199254740993,`, `word`, `"base64":"AP8="`, `"Idempotency-Key":"qilbee-case"`,
		`"ignore":["/password"]`, `"ignore":["?api_key"]`, "/next?page=2&sig=qilbee-token-",
	} {
		if !strings.Contains(string(encoded), kept) {
			t.Errorf("%s is not in %s", kept, encoded)
		}
	}

	player := exchange.NewPlayer(exchanges, nil)
	replies := tool(player, contracts.SecretPlaceholder("KEY"), contracts.CaseInvocationID)
	if answered, _ := player.Report(); len(answered) != 4 || !strings.Contains(replies, contracts.TokenStandIn(token)) {
		t.Errorf("%v answered with %q", answered, replies)
	}
}

func TestAReplyIsPlayedBackByteForByte(t *testing.T) {
	for _, body := range []string{`{"id":7}`, `{"id": 7}`, "[1]\n", `{"next":"/page?key=******************"}`} {
		recorder, live, base := record(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			io.WriteString(w, body)
		})
		send(t.Context(), live, "GET "+base, "")
		exchanges, _ := recorder.Exchanges()
		if got, err := send(t.Context(), exchange.NewPlayer(exchanges, nil), "GET "+base, ""); got != body {
			t.Errorf("%q is played back as %q, %v", body, got, err)
		}
	}
}

func TestABodyIsRecordedWholeThoughTheHostDoesNotReadIt(t *testing.T) {
	recorder, live, base := record(t, func(http.ResponseWriter, *http.Request) {})
	body := strings.Repeat("x", 3<<20)
	send(t.Context(), live, "POST "+base, body, "Expect: 100-continue")
	if exchanges, err := recorder.Exchanges(); err != nil || exchanges[0].Request.Text != body {
		t.Errorf("the body is not whole: %v", err)
	}
}

func TestABodyOverTheLimitIsSentWhole(t *testing.T) {
	recorder, live, base := record(t, func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, size)
	})
	reply, _ := send(t.Context(), live, "POST "+base, strings.Repeat("x", 5_000_000))
	if _, err := recorder.Exchanges(); reply != "5000000" || err == nil {
		t.Errorf("got %q, %v", reply, err)
	}
}

func TestFailuresAreRecordedAndReplayed(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	recorder, live, base := record(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/silent":
			giveUp()
			<-r.Context().Done()
		case "/half":
			w.Write([]byte("half"))
			w.(http.Flusher).Flush()
		}
		panic(http.ErrAbortHandler)
	})
	for _, path := range []string{"/broken", "/half", "/silent"} {
		send(ctx, live, "GET "+base+path, "")
	}
	exchanges, err := recorder.Exchanges()
	if err != nil {
		t.Fatal(err)
	}
	player := exchange.NewPlayer(exchanges, nil)
	for path, want := range map[string]error{
		"/broken": exchange.ErrReset, "/half": exchange.ErrReset, "/silent": context.Canceled,
	} {
		if _, err := send(ctx, player, "GET "+base+path, ""); !errors.Is(err, want) {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

func TestWhatCannotBeACaseStillGoesThrough(t *testing.T) {
	large := strings.Repeat("x", contracts.MaxExchangeBytes+1)
	for reason, test := range map[string]struct {
		requests        int
		reply, encoding string
	}{
		"limit of 4 MiB": {1, large, ""},
		"a case's limit": {1, large, "gzip"},
		"limit of 256":   {contracts.MaxExchanges + 1, "x", ""},
		"not supported":  {1, "x", "br"},
		"encoded secret": {1, base64.StdEncoding.EncodeToString([]byte(rawSecret)), ""},
	} {
		recorder, live, base := record(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", test.encoding)
			var body io.Writer = w
			if test.encoding == "gzip" {
				compressed := gzip.NewWriter(w)
				defer compressed.Close()
				body = compressed
			}
			io.WriteString(body, test.reply)
		})
		for range test.requests {
			reply, err := send(t.Context(), live, "GET "+base, "", "Accept-Encoding: gzip")
			if err != nil || (test.encoding != "gzip" && reply != test.reply) {
				t.Fatalf("%s: got %d bytes, %v", reason, len(reply), err)
			}
		}
		if _, err := recorder.Exchanges(); !strings.Contains(fmt.Sprint(err), reason) {
			t.Errorf("got %v, not %s", err, reason)
		}
	}
}
