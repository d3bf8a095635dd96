package worker_test

import (
	"strings"
	"testing"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/builtin"
	"github.com/qilbee-tools/platform/executor/packages/packagestest"
	"github.com/qilbee-tools/platform/executor/python"
	"github.com/qilbee-tools/platform/executor/worker"
)

func TestADescriptionNotesWhatWasHeldBack(t *testing.T) {
	t.Parallel()
	index := packagestest.NewIndex(t,
		packagestest.Package{Name: "words", Version: "1"},
		packagestest.Package{Name: "words", Version: "2", SourceOnly: true})
	runner := newPython(t, builtin.Config{Python: python.Config{Packages: index.Config(t)}})
	w := openConfig(t, worker.Config{Dir: t.TempDir(), Runner: runner, Slots: 1})
	described := must(w.Describe(t.Context(), executor.DescribeRequest{
		Tool: "tool", Source: "def run(): pass", Packages: []string{"words"},
		Profile: contracts.ProfileSpec{Runtime: runner.Runtime()}.WithDefaults(),
	}))
	if len(described.Notes) != 1 || !strings.HasPrefix(described.Notes[0], "words is held back at 1") {
		t.Errorf("the notes are %q", described.Notes)
	}
}
