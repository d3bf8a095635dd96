package e2e_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/qilbee-tools/platform/conformance/internal/cluster"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/gateway/client"
	"github.com/qilbee-tools/platform/refserver/config/learningfile"
	"github.com/qilbee-tools/platform/storage/vault"
)

const businessHostSource = "../../docs/examples/businesshost"

// businessHost builds the example beside the other programs.
var businessHost = sync.OnceValue(func() string {
	build := exec.Command("go", "build", "-trimpath", "-o", string(bin), businessHostSource)
	build.Env, build.Stderr = append(build.Environ(), "CGO_ENABLED=0"), os.Stderr
	return must(filepath.Join(string(bin), "businesshost"), build.Run())
})

func TestLearningDemo(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	demo := exec.Command("../../.scripts/demo-learning")
	demo.Env = append(demo.Environ(), "QILBEE_BIN="+filepath.Dir(businessHost()), "TMPDIR="+scratch)
	output, err := demo.CombinedOutput()
	story := regexp.MustCompile(
		`(?s)is proposed.*: improved.*is adopted.*: not_improved.*is revoked.*fixture.*no empirical improvement`,
	)
	if left := must(os.ReadDir(scratch)); err != nil || !story.Match(output) || len(left) > 0 {
		t.Errorf("%v, and it left %v\n%s", err, left, output)
	}
}

// startBusinessHost returns the example's file, changed to find that host and to take its tokens from Vault.
func startBusinessHost(t *testing.T, c *cluster.Cluster, data string) string {
	example := filepath.Join(businessHostSource, "learning.json")
	text := string(must(os.ReadFile(example)))
	host := exec.Command(
		businessHost(), "-data", data, "-listen", "127.0.0.1:0", "serve",
		string(must(learningfile.Read(example)).Scopes[0].Registration.CalibrationDigest),
	)
	secrets := must(vault.Open(t.Context(), vault.Config{Address: c.Vault.Address, Login: c.Login}))
	defer secrets.Close()
	for _, role := range []string{"executor", "observer", "source"} {
		variable := "WORKFLOW_" + strings.ToUpper(role) + "_TOKEN"
		must(0, secrets.Put(t.Context(), "learning/"+role, "hunter2-"+role))
		host.Env = append(host.Env, variable+"=hunter2-"+role)
		text = strings.Replace(text, `_env": "`+variable, `_secret": "learning/`+role, 1)
	}
	host.Stderr = t.Output()
	greeting := bufio.NewReader(must(host.StdoutPipe()))
	must(0, host.Start())
	t.Cleanup(func() {
		host.Process.Kill()
		host.Wait()
	})
	url := regexp.MustCompile(`http://[\d.:]+`).FindString(must(greeting.ReadString('\n')))
	file := filepath.Join(t.TempDir(), "learning.json")
	return must(file, os.WriteFile(file, []byte(strings.ReplaceAll(text, "http://127.0.0.1:7480", url)), 0o644))
}

func TestNoRouteShowsAHiddenRequirement(t *testing.T) {
	t.Parallel()
	c, data := cluster.New(t, bin, ""), t.TempDir()
	server := c.Serve("QILBEED_LEARNING_FILE=" + startBusinessHost(t, c, data))
	c.Qilbee(
		server, "", "push", "--kind", "procedure", filepath.Join(businessHostSource, "look-first.txt"), "--name",
		"look-first",
	)
	revision := must(server.Client.Procedure(t.Context(), "look-first", "")).Artifact.Digest
	// Of the three requirements, this is the one word that no answer has another use for.
	must(exec.Command(businessHost(), "-data", data, "change", "unnecessary").Output())

	// On a busy machine, a cohort may meet its cutoff before any attempt.
	var job string
	for observed := 0; observed == 0; observed = len(must(server.Client.LearningReport(t.Context(), job)).Receipts) {
		job = strings.TrimSpace(string(
			must(exec.Command(businessHost(), "-data", data, "-window", "8s", "trial", string(revision)).Output()),
		))
		sandboxtest.Eventually(t, "the job has ended", func() bool {
			return slices.ContainsFunc(
				must(client.Collect(server.Client.LearningJobs(t.Context(), false))),
				func(j contracts.LearningJob) bool { return j.ID == job && j.Stage.Terminal() },
			)
		})
		if len(must(client.Collect(server.Client.LearningJobs(t.Context(), false)))) > 4 {
			t.Fatal("no attempt was ever observed")
		}
	}

	get := func(path string) []byte {
		request := must(http.NewRequest(http.MethodGet, server.URL+path, nil))
		request.Header.Set("Authorization", "Bearer "+c.Token)
		response := must(http.DefaultClient.Do(request))
		defer response.Body.Close()
		return must(io.ReadAll(response.Body))
	}
	var document struct{ Paths map[string]map[string]any }
	must(0, json.Unmarshal(get("/openapi.json"), &document))
	journal := must(server.Client.LearningReport(t.Context(), job)).Receipts[0].Journal
	fill := strings.NewReplacer(
		"{scope}", contracts.DefaultScope, "{tool}", "look-first", "{artifact}", string(revision), "{digest}",
		string(journal), "{id}", job, "{number}", "1",
	)
	answers := map[string]string{"/metrics": server.Metrics(), "the log": server.Log()}
	for path, methods := range document.Paths {
		if methods["get"] != nil {
			answers[path] = string(get(fill.Replace(path) + "?job=" + job))
		}
	}
	for place, answer := range answers {
		if found := regexp.MustCompile(`unnecessary|preparation_requirement|hunter2`).FindString(answer); found != "" {
			t.Errorf("%s shows %s", place, found)
		}
	}
	if report := answers["/v1/scopes/{scope}/runtime/report"]; !strings.Contains(report, string(journal)) {
		t.Errorf("the walk did not reach the job: %s", report)
	}
}
