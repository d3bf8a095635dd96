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

func TestARepairOfAToolWithHostsTakesItsExchanges(t *testing.T) {
	s := start(t)
	must(s.Client.Grant(t.Context(), "twice", contracts.GrantRequest{Hosts: []string{"desk.invalid"}}))
	a := overHTTP(t, s, contracts.Capabilities()...)
	const proposal = `{"name": "twice", "source": %q, "hosts": ["desk.invalid"],
		"cases": [{"input": {"n": 1}, "expected": 2}]}`
	a.expect("propose_tool", fmt.Sprintf(proposal, double), `"stage":"released"`)
	a.expect("call_tool", `{"name": "twice", "input": {"n": 3}, "invocation_id": "odd"}`, `"output":6`)

	const repair = `{"invocation_id": "odd", "expected": 7%s}`
	const conditions = `, "now": %q,
		"http": [{"request": {"method": "GET", "url": "https://desk.invalid/3"}, "response": {"status": 200}}]`
	under := func(now string) string { return fmt.Sprintf(repair, fmt.Sprintf(conditions, now)) }
	a.expect("request_repair", fmt.Sprintf(repair, ""), "isError", "tested only on recorded requests")
	a.expect("request_repair", under("1900-01-15T09:00:00Z"), "isError", "1970 to 2261")
	a.expect("request_repair", under("2027-01-15T09:00:00Z"), "isError", "no model is at work")
}
