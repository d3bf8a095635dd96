package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/casefile"
	"github.com/qilbee-tools/platform/gateway/client"
)

// twiceSource also says whether its kernel is another than the given one.
const twiceSource = `import { readFileSync } from "node:fs";
export const twice = (n: number) => 2 * n + " " + (readFileSync("/proc/version", "utf8") !== %q);
`

const noteSource = `// /// script
// [tool.qilbee]
// calls = ["twice"]
// ///
import { call } from "qilbee";
export async function note(text: File): Promise<File> {
  const reply = await fetch("%s/tickets", { method: "POST", body: await text.text() });
  const { id } = await reply.json();
  return new File([String(await call("twice", { n: id }))], "note.txt");
}
`

const noteCase = `{"input": {"text": "Jam"}, "expected": {"$file": {"name": "note.txt"}}, "http": [` +
	`{"request": {"method": "POST", "url": "%s/tickets", "text": "Jam"}, ` +
	`"response": {"status": 201, "json": {"id": 1}}}]}`

const drawSource = `# /// script
# dependencies = ["numpy"]
# ///
import sys
AHEAD = "numpy.random" in sys.modules
import numpy as np
def draw(show: bool = False): return [AHEAD, np.random.rand() if show else 0]
`

func TestToolsUnderGVisor(t *testing.T) {
	if !*wholeGVisor {
		t.Skip("it needs -gvisor")
	}
	t.Parallel()
	ca, cert, key := privateAuthority()
	server, dir := startDesk(t, cert, key), t.TempDir()
	authorities := writeFile(t, dir, "ca.pem", string(ca)+systemAuthorities())
	term := devWith(t, nil, "--node", "node", "--runsc", "runsc", "--ca-file", authorities)
	for _, language := range []string{"python", "node"} {
		term.run(0, "profile", "create", "strong-"+language, "--language", language,
			"--isolation", "gvisor", "--time", "2m", "--default")
	}
	c := must(client.New(term.server))
	ship := func(tool string, push contracts.PushRequest, cases string) {
		t.Helper()
		request := contracts.EvaluationRequest{Tool: tool, Push: &push, Cases: must(casefile.Parse([]byte(cases)))}
		evaluation := must(c.Decide(t.Context(), must(c.Evaluate(t.Context(), client.NewID(), request)), nil))
		if _, err := c.Publish(t.Context(), tool, contracts.PublishRequest{Decision: evaluation.ID}); err != nil {
			t.Fatalf("%v: %s", err, must(json.Marshal(evaluation)))
		}
	}

	twice := fmt.Sprintf(twiceSource, must(os.ReadFile("/proc/version")))
	ship("twice", contracts.PushRequest{File: "twice.ts", Source: twice}, `{"input": {"n": 1}, "expected": "2 true"}`)
	ship("note", contracts.PushRequest{
		File: "note.ts", Source: fmt.Sprintf(noteSource, server.URL),
		Hosts: []string{server.host()}, Grant: true, GrantCalls: true,
	}, fmt.Sprintf(noteCase, server.URL))
	term.run(
		0,
		"call",
		"note",
		"--wait",
		"5m",
		"--file",
		"text="+writeFile(t, dir, "text.txt", "No toner"),
		"--out",
		dir,
	)
	made, sent := must(os.ReadFile(filepath.Join(dir, "note.txt"))), server.take()
	if string(made) != "14 true" || len(sent) != 1 || !strings.Contains(sent[0], "No toner") {
		t.Errorf("the tool sent %q, and made %q", sent, made)
	}

	ship("draw", contracts.PushRequest{Source: drawSource}, `{"input": {}, "expected": [true, 0]}`)
	drawn := map[string]bool{}
	for range 3 {
		drawn[term.run(0, "call", "draw", `{"show": true}`, "--wait", "5m")] = true
	}
	if len(drawn) != 3 {
		t.Errorf("three calls drew %v", drawn)
	}
}
