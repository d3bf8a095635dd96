package mcp_test

import (
	"fmt"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
)

func TestAProposalWithHostsIsTestedOnItsExchanges(t *testing.T) {
	const (
		source = "from urllib.request import urlopen\ndef run() -> int:\n    return %s\n"
		posts  = `urlopen("https://desk.invalid/tickets", b"title=%s").status`
		layout = `{"name": "ticket", "source": %q, "hosts": ["desk.invalid"], "cases": [{"input": {}, "expected": 201,
			"now": "2027-01-15T09:00:00Z", "http": [{"response": {"status": 201},
			"request": {"method": "POST", "url": "https://desk.invalid/tickets", "text": "title=a"}}]}]}`
	)
	s := start(t)
	must(s.Client.Push(t.Context(), "ticket",
		contracts.PushRequest{Source: double, Hosts: []string{"desk.invalid"}, Grant: true}))
	a := overHTTP(t, s, contracts.Capabilities()...)
	propose := func(value string, texts ...string) {
		a.expect("propose_tool", fmt.Sprintf(layout, fmt.Sprintf(source, value)), texts...)
	}
	propose(fmt.Sprintf(posts, "b"), "isError", `"text":"title=b"`, `"nearest_expected":{`, "the body at /title")
	propose("201", "isError", "it skipped the request POST")
	propose(fmt.Sprintf(posts, "a"), `"stage":"released"`)
}
