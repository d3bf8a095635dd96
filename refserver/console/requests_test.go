package console_test

import (
	"net/http"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
)

func TestARejectionShowsTheRequestBesideTheNearest(t *testing.T) {
	const (
		source = "from urllib.request import urlopen\ndef post(): urlopen('http://desk.invalid/', b'<b>made</b>')\n"
		cases  = `{"input": {}, "succeeds": true, "http": [{"response": {"status": 201},
			"request": {"method": "POST", "url": "http://desk.invalid/", "text": "wanted"}}]}`
	)
	r := start(t)
	push := contracts.PushRequest{Source: source, Hosts: []string{"desk.invalid:80"}, Grant: true}
	request := contracts.EvaluationRequest{Tool: "post", Push: &push, Cases: must(casefile.Parse([]byte(cases)))}
	e := must(r.Client.Decide(r.Context(), must(r.Client.Evaluate(r.Context(), "e", request)), nil))
	v := signedIn(t, r.Server, r.Token)
	v.get(scope+"/decisions/"+e.ID).expect(http.StatusOK, "Request made", `"text":"<b>made</b>"`, `"text":"wanted"`)
	for report := range r.Client.Cases(r.Context(), e.ID, true) {
		v.get(scope+"/calls/"+report.Candidate.Invocation).expect(http.StatusOK, "Request made", "<b>made</b>")
	}
}
