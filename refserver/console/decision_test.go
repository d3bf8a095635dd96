package console_test

import (
	"net/http"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestPublishShowsChangedAnswersAndAcceptsTheirReplay(t *testing.T) {
	r, v := startWithReleases(t, 1)
	must(r.Client.Call(t.Context(), "c", contracts.CallRequest{Tool: "echo", Input: []byte(`{"x": "<b>old"}`)}))
	const source = "def echo(x):\n    return 'new' if x == '<b>' + 'old' else x\n"
	path := scope + "/decisions/" + r.decide(r.Client, "echo", source, "").ID
	refused := v.post(path+"/publish", v.get(path).lacks("accept_replay").form())
	refused.expect(http.StatusConflict, "Accept the changed answers of replay 1", "New answer").lacks("<b>old")
	v.get(path).expect(http.StatusOK, "1 input replayed: 1 changed")
	v.post(path+"/publish", refused.form("accept_replay", "2")).expect(http.StatusConflict)
	v.post(path+"/publish", refused.form("accept_replay", "1")).expect(http.StatusOK, "echo is at release 2")
}
