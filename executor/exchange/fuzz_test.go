package exchange_test

import (
	"bufio"
	"bytes"
	mimemultipart "mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor/exchange"
	"github.com/qilbee-tools/platform/internal/seeded"
)

// cannedHost answers from memory, with the text of a reply.
type cannedHost string

func (h cannedHost) RoundTrip(r *http.Request) (*http.Response, error) {
	return http.ReadResponse(bufio.NewReader(strings.NewReader(string(h))), r)
}

// sendText takes a request as its method and path, its headers, an empty line and its body.
func sendText(t testing.TB, to http.RoundTripper, request string) error {
	head, body, _ := strings.Cut(request, "\n\n")
	lines := strings.Split(head, "\n")
	_, err := send(t.Context(), to, strings.Replace(lines[0], " ", " "+api+"/", 1), body, lines[1:]...)
	return err
}

// hasBrokenParts reports whether a body has what look like the parts of a form, and mime/multipart finds others.
func hasBrokenParts(body []byte) bool {
	apparent := bytes.Count(bytes.ToLower(body), []byte("form-data;"))
	form, err := mimemultipart.NewReader(bytes.NewReader(body), "b").ReadForm(1 << 30)
	return apparent > 0 &&
		(err != nil || len(form.Value)+len(form.File) != apparent || !bytes.HasPrefix(body, []byte("--b\r\n")))
}

// An input is a request, "|", and its reply. In both, "$" stands for a raw secret.
func FuzzRecording(f *testing.F) {
	const secret = "Zx81/quartz+vortex"
	const ok = "|HTTP/1.1 200 OK\r\n"
	seeds := []string{
		"GET a/b?api_key=abc&q=$&q=%20\nAuthorization: Bearer $\nRange: bytes=1-" + ok +
			"Link: </a?sig=0123456789abcdefgh>\r\nSet-Cookie: a=0123456789abcdefgh\r\n\r\n$ \xff",
		"POST a\n\n" + `{"password": "p", "a": [1.0, "$", {"token": "0123456789abcdefgh"}]}` + ok +
			"Content-Type: application/json\r\n\r\n" + `{"access_token":"0123456789abcdefgh","b":"$"}`,
		"PUT a\n" + formType + "\n\nuser=a&password=p&key=$;b|HTTP/1.1 404 No\r\nContent-Length: 1\r\n\r\nab",
		"POST a\nContent-Type: multipart/form-data; boundary=b\n\n" + multipart("b", "p", "$") + ok + "\r\n",
		"GET a\nIf-Match: \"caf\xe9\"" + ok + "\r\n",
		"GET caf\xe9?q=caf\xe9" + ok + "\r\n",
	}
	placeholder := contracts.SecretPlaceholder("KEY")
	seeded.Fuzz(f, 400, seeds, func(t testing.TB, input string) {
		request, reply, _ := strings.Cut(input, "|")
		recorder := exchange.NewRecorder(nil)
		if strings.Contains(input, "$") {
			recorder = exchange.NewRecorder(map[string]string{secret: placeholder})
		}
		host := recorder.Wrap(cannedHost(strings.ReplaceAll(reply, "$", secret)))
		errLive := sendText(t, host, strings.ReplaceAll(request, "$", url.QueryEscape(secret)))
		exchanges, err := recorder.Exchanges()
		if errLive != nil || err != nil || strings.Contains(input, "quartz") {
			return // the call cannot be a case
		}
		encoded, err := strictjson.Marshal(exchanges)
		stored := string(encoded) + string(exchanges[0].Request.Bytes()) + string(exchanges[0].Response.Bytes())
		if err != nil || strings.Contains(stored, secret) || strings.Contains(stored, url.QueryEscape(secret)) {
			t.Fatalf("it is recorded as %s, %v", encoded, err)
		}
		var read []contracts.Exchange
		if err := strictjson.UnmarshalRequest(encoded, &read); err != nil {
			t.Fatalf("%s cannot be read back: %v", encoded, err)
		}
		if hasBrokenParts(exchanges[0].Request.Bytes()) {
			return // its credentials are removed, but it has no fields that playback could ignore
		}
		player := exchange.NewPlayer(read, nil)
		if err := sendText(t, player, strings.ReplaceAll(request, "$", placeholder)); err != nil {
			t.Errorf("%s does not answer the request that made it: %v", encoded, err)
		}
	})
}
