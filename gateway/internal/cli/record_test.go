package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

const ticketTool = `import json, os, time, qilbee
from urllib.request import Request, urlopen

def ticket(title: str) -> dict:
    headers = {"Authorization": "Bearer " + os.environ["TOKEN"], "Idempotency-Key": qilbee.invocation_id()}
    body = json.dumps({"title": title, "at": time.time()}).encode()
    return json.load(urlopen(Request("%s/tickets", body, headers)))
`

// startDesk writes ticket.py, and returns its flags and the count of the tickets that it has really opened.
func startDesk(t *testing.T) (source, flags string, opened *atomic.Int32) {
	opened = new(atomic.Int32)
	desk := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer real-desk-secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id": %d, "access_token": "given-by-the-desk-0123"}`, opened.Add(1))
	}))
	t.Cleanup(desk.Close)
	source = fmt.Sprintf(ticketTool, desk.URL)
	write(t, "ticket.py", source)
	exitsWith(t.Context(), t, 0, "real-desk-secret", "secret set TOKEN")
	return source, " --secret TOKEN --allow-host " + desk.Listener.Addr().String(), opened
}

func TestARecordedCaseShipsAndRejectsWithNoEffect(t *testing.T) {
	startRig(t, qilbeetest.Options{})
	source, flags, opened := startDesk(t)
	const try = `try ticket.py {"title":"Toner"} --save ticket.cases.jsonl`
	exits(t, 2, try+flags).says("--record")
	exits(t, 0, try+flags+" --record").says("recorded 1 exchange", "[Idempotency-Key: qilbee-case]", "saved the case")
	saved, _ := os.ReadFile("ticket.cases.jsonl")
	if text := string(saved); strings.Contains(text, "-desk-") || !strings.Contains(text, `"now": "`) {
		t.Errorf("it saved %s", text)
	}
	exits(t, 0, "ship ticket.py"+flags).says("1 of 1 cases passed")
	exits(t, 0, "pull pulled")
	exits(t, 0, "ship pulled/ticket.py --dry-run")
	exits(t, 0, "suite show ticket").says(`"http":[{"request":`, `"now":`)

	write(t, "ticket.py", strings.Replace(source, `"title": title`, `"title": title + "\x1b[2J"`, 1))
	for _, command := range []string{"ship ticket.py", "ship ticket.py --dry-run"} {
		exits(t, 1, command).says("made:     POST http", "(exchange 1)", `the body at /title is "Toner\x1b[2J"`)
	}
	skipping := fmt.Sprintf(
		`return {"id": 1, "access_token": %q} or `,
		contracts.TokenStandIn("given-by-the-desk-0123"),
	)
	write(t, "ticket.py", strings.Replace(source, "return ", skipping, 1))
	exits(t, 1, "ship ticket.py").says("reason:   it skipped the request POST")

	write(t, "ticket.py", source)
	write(t, "bare.jsonl", `{"input": {"title": "Paper"}, "succeeds": true}`)
	exits(t, 1, "ship ticket.py --cases bare.jsonl").says("the case has no requests", "--record --save")
	if opened.Load() != 1 {
		t.Errorf("%d tickets were opened", opened.Load())
	}
	exits(t, 0, try+" --record").says("saved the case at line 2") // another reply is no contradiction
}

func TestAForgottenOrMistypedSecretIsNamed(t *testing.T) {
	startRig(t, qilbeetest.Options{})
	write(t, "keyed.py", "import os\ndef keyed():\n    return len(os.environ['KEY'])\n")
	exits(t, 1, "try keyed.py --record --save keyed.cases.jsonl").says("give it --secret KEY", "nothing was saved")
	exits(t, 0, "push keyed.py --secret KEYY").says("the secret KEYY is not set")
}

func TestTheRecordingsOfATreeMakeOneCase(t *testing.T) {
	startRig(t, qilbeetest.Options{})
	_, flags, opened := startDesk(t)
	exits(t, 0, `try ticket.py {"title":"Toner"} --record --save ticket.cases.jsonl`+flags)
	exits(t, 0, "ship ticket.py"+flags)
	write(t, "both.py", `# /// script
# [tool.qilbee]
# calls = ["ticket"]
# ///
import qilbee

def both() -> list:
    return [qilbee.call("ticket", title=title)["id"] for title in "ab"]
`)
	exits(t, 0, "grant both --call ticket")
	exits(t, 0, "try both.py --record --save both.cases.jsonl").says("recorded 2 exchanges", "[2,3]")
	exits(t, 0, "ship both.py")
	if opened.Load() != 3 {
		t.Errorf("%d tickets were opened", opened.Load())
	}
}
