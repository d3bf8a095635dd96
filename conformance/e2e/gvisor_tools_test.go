package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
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
	term := devWith(t, nil, "--ca-file", writeFile(t, dir, "ca.pem", string(ca)+systemAuthorities()))
	for _, language := range []string{"python", "node"} {
		term.run(0, "profile", "create", "strong-"+language, "--language", language,
			"--isolation", "gvisor", "--time", "2m", "--default")
	}
	ship := func(file, source, cases string, flags ...string) {
		t.Helper()
		args := []string{"ship", writeFile(t, dir, file, source), "--cases", writeFile(t, dir, "cases.jsonl", cases)}
		term.run(0, append(args, flags...)...)
	}

	ship("twice.ts", fmt.Sprintf(twiceSource, must(os.ReadFile("/proc/version"))),
		`{"input": {"n": 1}, "expected": "2 true"}`)
	text := writeFile(t, dir, "text.txt", "No toner")
	writeFile(t, dir, "want.txt", "2 true")
	ship("note.ts", fmt.Sprintf(noteSource, server.URL), fmt.Sprintf(
		`{"input": {"text": {"$file": "text.txt"}}, "expected": {"$file": "want.txt"}, "http": [{"request": `+
			`{"method": "POST", "url": "%s/tickets"}, "response": {"status": 201, "json": {"id": 1}}}]}`, server.URL,
	), "--allow-host", server.host())
	term.run(0, "call", "note", "--wait", "5m", "--file", "text="+text, "--out", dir)
	made, sent := must(os.ReadFile(filepath.Join(dir, "note.txt"))), server.take()
	if string(made) != "14 true" || len(sent) != 1 || !strings.Contains(sent[0], "No toner") {
		t.Errorf("the tool sent %q, and made %q", sent, made)
	}

	ship("draw.py", drawSource, `{"input": {}, "expected": [true, 0]}`)
	drawn := map[string]bool{}
	for range 3 {
		drawn[term.run(0, "call", "draw", `{"show": true}`, "--wait", "5m")] = true
	}
	if len(drawn) != 3 {
		t.Errorf("three calls drew %v", drawn)
	}
}
