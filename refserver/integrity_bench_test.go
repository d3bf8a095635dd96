package refserver_test

import (
	"encoding/json"
	"flag"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/testdata/rig"
	"github.com/qilbee-tools/platform/refserver"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/postgres"
	"github.com/qilbee-tools/platform/storage/postgres/postgrestest"
)

var (
	checkCalls    = flag.Int("calls", 10_000, "how many calls BenchmarkCheck makes, each of four records")
	checkPrograms = flag.String("qilbeed", "", "the programs that it times, with commas between (default: this one)")
	checkDatabase = flag.String("database", "", "a PostgreSQL URL for it to keep its calls in, and to fill if empty")
)

// BenchmarkCheck times qilbeed check on a PostgreSQL database of real calls.
func BenchmarkCheck(b *testing.B) {
	url, programs := *checkDatabase, *checkPrograms
	if url == "" {
		url = postgrestest.URL(b)
	}
	if programs == "" {
		programs = filepath.Join(b.TempDir(), "qilbeed")
		build := exec.CommandContext(b.Context(), "go", "build", "-o", programs, "./cmd/qilbeed")
		if output, err := build.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, output)
		}
	}
	fillWithCalls(b, url)
	for program := range strings.SplitSeq(programs, ",") {
		b.Run(filepath.Base(program), func(b *testing.B) {
			for b.Loop() {
				timeCheck(b, program, url)
			}
		})
	}
}

func fillWithCalls(b *testing.B, url string) {
	ctx := b.Context()
	store := rig.Must(postgres.Open(ctx, url))
	b.Cleanup(func() { store.Close() })
	if len(rig.Must(store.Walk(ctx, storage.Key{}))) > 0 {
		return
	}
	s := startEcho(b, refserver.Config{Store: store})
	makeCalls(b, s.Platform.Client(access.Operator("host")), *checkCalls)
	s.Platform.Shutdown(ctx)
}

func timeCheck(b *testing.B, program, url string) {
	check := exec.CommandContext(b.Context(), program, "check", "--json", "--database", url)
	output, err := check.Output()
	var summary integrity.Summary
	if err != nil || json.Unmarshal(output, &summary) != nil {
		b.Fatalf("%v: %.1000s", err, output)
	}
	b.ReportMetric(float64(summary.Records), "records")
	b.ReportMetric((check.ProcessState.UserTime() + check.ProcessState.SystemTime()).Seconds(), "cpu-s")
}
