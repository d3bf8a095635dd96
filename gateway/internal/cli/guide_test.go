package cli_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/gateway/internal/cli"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
)

func TestTheGuideToCallingAnAPI(t *testing.T) {
	var (
		command  = regexp.MustCompile("(?m)^\\$ qilbee (.*)\n((?:[^$`].*\n)*)")
		argument = regexp.MustCompile(`'[^']*'|\S+`)
		varying  = regexp.MustCompile(`\b[0-9a-f]{12}\b|\d+ ms|\d{4}-\d\d-\d\dT[\d:]{8}`)
	)
	docs, _ := filepath.Abs("../../../docs")
	startRig(t, qilbeetest.Options{})
	guide, err := os.ReadFile(docs + "/guides/call-an-api.md")
	if err == nil {
		err = os.CopyFS(".", os.DirFS(docs+"/examples/weather"))
	}
	service := exec.CommandContext(t.Context(), "python3", "service.py", "0")
	announced, _ := service.StdoutPipe()
	if err != nil || service.Start() != nil {
		t.Fatalf("the example cannot be started: %v", err)
	}
	t.Cleanup(func() { service.Wait() })
	host, _ := bufio.NewReader(announced).ReadString('\n')
	onItsPort := strings.NewReplacer("127.0.0.1:8470", strings.TrimSpace(host)).Replace
	cases, _ := os.ReadFile("weather.cases.jsonl")
	write(t, "weather.cases.jsonl", onItsPort(string(cases)))
	exitsWith(t.Context(), t, 0, "example-token\n", "secret set WEATHER_TOKEN")

	steps := command.FindAllStringSubmatch(onItsPort(string(guide)), -1)
	if len(steps) == 0 {
		t.Fatal("the guide has no commands")
	}
	for _, step := range steps {
		var args []string
		for _, word := range argument.FindAllString(step[1], -1) {
			args = append(args, strings.Trim(word, "'"))
		}
		var output strings.Builder
		status := cli.Run(t.Context(), args, strings.NewReader(""), &output, &output)
		got := "\n" + varying.ReplaceAllString(output.String(), "")
		for line := range strings.Lines(varying.ReplaceAllString(step[2], "")) {
			if status != 0 || !strings.Contains(got, "\n"+line) {
				t.Fatalf("qilbee %s exited %d, and should print %q:\n%s", step[1], status, line, output.String())
			}
		}
	}
}
