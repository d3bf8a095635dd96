package refserver_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor/sandbox/sandboxtest"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/feed"
	"github.com/qilbee-tools/platform/qilbee/service/notify"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/refserver/qilbeetest"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/secretfile"
)

var (
	metricName = regexp.MustCompile(`qilbee_\w+`)
	// labelUse finds the labels in a grouping, a matcher or a template.
	labelUse = regexp.MustCompile(`by \(([^)]+)\)|(\w+)="|\$labels\.(\w+)`)
	runbook  = regexp.MustCompile(`runbook: ([^#\s]+)#?(\S*)`)
)

func alertRules() []string {
	return strings.Split(string(rig.Must(os.ReadFile("deploy/helm/qilbee/files/alerts.yaml"))), "- alert: ")[1:]
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not on PATH")
	}
	promtool := exec.CommandContext(t.Context(), "promtool", "test", "rules", "testdata/alerts_test.yaml")
	if output, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestEachAlertHasARunbook(t *testing.T) {
	for _, rule := range alertRules() {
		named := runbook.FindStringSubmatch(rule)
		if named == nil {
			t.Fatalf("no runbook in %s", rule)
		}
		page := strings.ToLower(string(rig.Must(os.ReadFile("../" + named[1]))))
		if named[2] != "" && !strings.Contains(page, "# "+strings.ReplaceAll(named[2], "-", " ")+"\n") {
			t.Errorf("%s has no section %s", named[1], named[2])
		}
	}
}

func TestAlertsNameOnlyWhatIsExported(t *testing.T) {
	t.Parallel()
	receiver, registry := httptest.NewServer(http.NotFoundHandler()), prometheus.NewRegistry()
	t.Cleanup(receiver.Close)
	rig.New(t, refserver.Config{
		Metrics: registry, Webhooks: []refserver.Webhook{{Name: "chat", URL: receiver.URL, Secret: notify.NewSecret()}},
	})
	for _, rule := range alertRules() {
		labels := []string{"namespace"} // the scrape adds it
		for _, name := range metricName.FindAllString(rule, -1) {
			sandboxtest.Eventually(t, name+" is exported", func() bool {
				_, own := largest(registry, name)
				labels = append(labels, own...)
				return own != nil
			})
		}
		for _, use := range labelUse.FindAllStringSubmatch(rule, -1) {
			for label := range strings.SplitSeq(strings.Join(use[1:], ""), ", ") {
				if !slices.Contains(labels, label) {
					t.Errorf("no metric has the label %s in %s", label, rule)
				}
			}
		}
	}
}

// largest returns a gauge's largest value. Its labels are nil if it is not exported.
func largest(registry *prometheus.Registry, name string) (value float64, labels []string) {
	for _, family := range rig.Must(registry.Gather()) {
		if family.GetName() != name {
			continue
		}
		for _, metric := range family.GetMetric() {
			value, labels = max(value, metric.GetGauge().GetValue()), []string{}
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetName())
			}
		}
	}
	return value, labels
}

type sealable struct {
	storage.Secrets
	sealed atomic.Bool
}

func (s *sealable) Get(ctx context.Context, name string) (string, error) {
	if s.sealed.Load() {
		return "", errors.New("sealed")
	}
	return s.Secrets.Get(ctx, name)
}

func TestAServerReportsOnTheWholePlatform(t *testing.T) {
	t.Parallel()
	secrets, marker := &sealable{Secrets: secretfile.Dir(t.TempDir())}, sandboxtest.NewMarker()
	r, registry := rig.New(t, refserver.Config{Secrets: secrets}), prometheus.NewRegistry()
	config := r.Config
	config.Roles, config.Metrics = []refserver.Role{refserver.RoleAPI}, registry
	qilbeetest.StartWithoutExecutor(t, config)
	await := func(name string, least, most float64) {
		t.Helper()
		sandboxtest.Eventually(t, name+" is in range", func() bool {
			value, labels := largest(registry, name)
			return labels != nil && least <= value && value <= most
		})
	}

	source := "def run(n):\n    if n == 3: " + marker.Raise() + ".wait()\n    return 2 * n"
	qilbeetest.Ship(t, r.Client, "f", source, rig.Two)
	var calling sync.WaitGroup
	calling.Go(func() { _, _ = r.Client.Call(t.Context(), "slow", callOfF(3)) })
	sandboxtest.Eventually(t, "the tool runs", marker.Raised)
	await("qilbee_executor_held_calls", 1, 1)
	marker.Lower()
	calling.Wait()
	await("qilbee_executor_held_calls", 0, 0)

	await("qilbee_secrets_up", 1, 1)
	secrets.sealed.Store(true)
	await("qilbee_secrets_up", 0, 0)

	await("qilbee_background_delay_seconds", 0, 0)
	r.Platform.Shutdown(t.Context()) // the only worker
	rig.Must(0, storage.Transact(t.Context(), config.Store, func(tx *storage.Tx) error {
		feed.Schedule(
			tx,
			contracts.Namespace{Tenant: "operator", Scope: "default"},
			feed.Entry{},
			tx.Now.Add(-time.Hour),
		)
		return nil
	}))
	await("qilbee_background_delay_seconds", time.Hour.Seconds(), 2*time.Hour.Seconds())
}

func TestBackgroundWorkNamesKindsOfRecord(t *testing.T) {
	for work, name := range refserver.BackgroundWork {
		if !slices.ContainsFunc(refserver.RecordKinds(), func(kind integrity.Kind) bool { return kind.Name == name }) {
			t.Errorf("the delay of %s is read from %s, which no service stores", work, name)
		}
	}
}
