package invocation_test

import (
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/invocation"
)

func TestALostCallListsItsRequestsUntilItIsErased(t *testing.T) {
	sent := contracts.Result{
		Hosts: &contracts.Traffic{Requests: []contracts.SentRequest{{Method: "POST", Host: "a:443"}}},
	}
	report, err := contracts.Attest(pinned, reserve(true).Ticket(), contracts.OutcomeLost, contracts.Usage{}, sent)
	if err != nil {
		t.Fatal(err)
	}
	lost, resolve := invocation.Reported{Report: report}, invocation.Resolve{By: "admin", Reason: "it did not post"}
	// An executor drops the requests once they are acknowledged.
	dropped := invocation.Reported{Report: attest(pinned, report.Evidence.Ticket, contracts.OutcomeLost)}
	for name, test := range map[string]struct {
		events []invocation.Event
		lists  bool
	}{
		"unknown":        {[]invocation.Event{lost, dropped}, true},
		"resolved":       {[]invocation.Event{lost, resolve, dropped}, true},
		"resolved first": {[]invocation.Event{resolve, lost}, true},
		"erased":         {[]invocation.Event{lost, resolve, invocation.Erase{}, lost}, false},
	} {
		v := reserve(true)
		for _, event := range test.events {
			step, err := invocation.Apply(v, event, start)
			if err != nil {
				t.Fatal(name, err)
			}
			v = step.Next
		}
		if hosts := v.Receipt(contracts.Result{}).Hosts; (hosts != nil) != test.lists || v.Verify() != nil {
			t.Errorf("%s: its hosts are %+v, and verifying it gives %v", name, hosts, v.Verify())
		}
		if v.Lost = new(contracts.Result); v.Verify() == nil {
			t.Errorf("%s: it verifies with other requests", name)
		}
	}
}
