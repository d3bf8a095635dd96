package cli_test

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/gateway/internal/cli"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestATerminalIsAskedBeforeARecordingIsSaved(t *testing.T) {
	startRig(t, qilbeetest.Options{})
	_, flags, _ := startDesk(t)
	keyboard, terminal, err := openTerminal()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	args := strings.Fields(`try ticket.py {"title":"Toner"} --record --save cases.jsonl` + flags)
	for _, typed := range []string{"\n", "y\n"} {
		keyboard.WriteString(typed)
		var stderr strings.Builder
		cli.Run(t.Context(), args, terminal, io.Discard, &stderr)
		_, err := os.Stat("cases.jsonl")
		if (err == nil) != (typed == "y\n") || !strings.Contains(stderr.String(), "Save this to cases.jsonl?") {
			t.Errorf("after %q: %v\n%s", typed, err, stderr.String())
		}
	}
}
