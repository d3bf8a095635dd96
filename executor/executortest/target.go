package executortest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/executor"
)

// Sources are small tools in an executor's language.
type Sources struct {
	// Echo returns its input, and Random a different value each time. Fail
	// fails, and Hang runs until it is stopped. Invalid cannot be loaded.
	Echo, Random, Fail, Hang, Invalid string
	// Reverse is for an executor with executor.FeatureFiles. It returns
	// a file with the bytes of its argument "file" in reverse order.
	Reverse string
	// Chatter is for one with executor.FeatureEvents. It logs the line "started", reports
	// that it has done 1 of 2 with the message "half", and then runs until it is stopped.
	Chatter string
	// Variable is for one with executor.FeatureEffects. It returns the environment variable that "name" names.
	Variable string
}

// Python returns the sources for an executor that runs Python tools.
func Python() Sources {
	return Sources{
		Echo:     "def run(**given): return given",
		Random:   "import os\ndef run(): return os.urandom(8).hex()",
		Fail:     "def run(): 1 / 0",
		Hang:     "import time\ndef run(): time.sleep(600)",
		Invalid:  "def run(:",
		Reverse:  "def run(file: bytes) -> bytes: return file[::-1]",
		Chatter:  "import time, qilbee\ndef run(): print('started'); qilbee.progress(1, 2, 'half'); time.sleep(600)",
		Variable: "import os\ndef run(name): return os.environ[name]",
	}
}

// Target is a running executor that serves no platform. Checks may share one, if they run one at a time.
type Target struct {
	Executor executor.Executor
	Sources  Sources
	// PublicKey, if set, is the key that its info must show.
	PublicKey string
	// Runtime is the one of its runtimes to check. By default it is the first.
	Runtime contracts.Runtime
	// Stranger is the same executor, reached with a wrong credential. Restart stops it and starts it again,
	// and Wipe does so with an empty journal. A check that needs one of these is skipped without it.
	Stranger      executor.Executor
	Restart, Wipe func(context.Context) (executor.Executor, error)
}

// OperationPrefix starts the name of every operation that a check makes.
const OperationPrefix = "conformance-"

// Check is one rule of docs/spec.md.
type Check struct {
	Name string
	// Guarantees are the labels of what it checks.
	Guarantees string

	run     func(*rig)
	needs   need
	feature executor.Feature
}

type need int

const (
	nothing need = iota
	stranger
	restart
	wipe
)

const afterRestart = "-after-restart"

// A function that is listed twice restarts the executor only under its second name.
var checks = []Check{
	{"info", "", info, nothing, ""},
	{"credential", "", credential, stranger, ""},
	{"describe", "", describe, nothing, ""},
	{"outcomes", "I4 I6", outcomes, nothing, ""},
	{"canonical-form", "I4 E4", canonicalForm, nothing, ""},
	{"limits", "E3", limits, nothing, ""},
	{"secrets", "", secrets, nothing, ""},
	{"mismatches", "E4", mismatches, nothing, ""},
	{"runs-once", "E5", runsOnce, nothing, ""},
	{"fences", "I5", fences, nothing, ""},
	{"cancel", "I7", cancel, nothing, ""},
	{"other-epochs", "I5", otherEpochs, nothing, ""},
	{"acknowledgement", "E5", acknowledgement, nothing, ""},
	{"recall", "", recall, nothing, ""},
	{"staging", "S5", staging, nothing, executor.FeatureFiles},
	{"result-files", "S5", resultFiles, nothing, executor.FeatureFiles},
	{"events", "", events, nothing, executor.FeatureEvents},
	{"effects", "E6 E7", effects, nothing, executor.FeatureEffects},
	{"runs-once" + afterRestart, "E5", runsOnce, restart, ""},
	{"fences" + afterRestart, "I5", fences, restart, ""},
	{"recall" + afterRestart, "", recall, restart, ""},
	{"result-files" + afterRestart, "S5", resultFiles, restart, executor.FeatureFiles},
	{"lost" + afterRestart, "E5", lost, restart, ""},
	{"lost-journal", "I5", lostJournal, wipe, ""},
}

// Checks returns every check, in the order in which to run them.
func Checks() []Check { return slices.Clone(checks) }

// Required reports whether an executor with this info must pass the check.
func (c Check) Required(info executor.Info) bool { return c.needs != wipe && c.appliesTo(info) }

func (c Check) appliesTo(info executor.Info) bool {
	return c.feature == "" || slices.Contains(info.Features, c.feature)
}

// Finding is what a check found. The zero value is a pass.
type Finding struct {
	// Faults are the ways in which the executor broke the rule.
	Faults []string
	// Obstacle is why the rule could not be put to the test, and Skipped why it was not.
	Obstacle error
	Skipped  string
}

// Run runs the check, under names that no other run has.
func (c Check) Run(ctx context.Context, target Target) Finding {
	t := &rig{
		Executor: target.Executor, Sources: target.Sources, ctx: ctx, target: target, restarts: c.needs == restart,
		tenant: OperationPrefix + strings.ToLower(rand.Text())[:8],
	}
	var err error
	if t.info, err = t.Info(ctx); err != nil {
		return Finding{Obstacle: fmt.Errorf("ask for its info: %w", err)}
	}
	if reason := c.whySkipped(target, t.info); reason != "" {
		return Finding{Skipped: reason}
	}
	// As in a test, a check that cannot go on ends its goroutine.
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer t.stopRunning()
		c.run(t)
	}()
	<-done
	return t.finding
}

func (c Check) whySkipped(target Target, info executor.Info) string {
	featureSources := map[executor.Feature]string{
		executor.FeatureFiles:   target.Sources.Reverse,
		executor.FeatureEvents:  target.Sources.Chatter,
		executor.FeatureEffects: target.Sources.Variable,
	}
	switch {
	case !c.appliesTo(info):
		return fmt.Sprintf("the executor does not report the feature %q", c.feature)
	case c.feature != "" && featureSources[c.feature] == "":
		return fmt.Sprintf("it needs the source for the feature %q", c.feature)
	case c.needs == stranger && target.Stranger == nil:
		return "it needs a connection with a wrong credential"
	case c.needs == restart && target.Restart == nil:
		return "it needs hooks to kill and start the executor"
	case c.needs == wipe && target.Wipe == nil:
		return "it needs hooks to kill the executor, wipe its journal and start it"
	}
	return ""
}
