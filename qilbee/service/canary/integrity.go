package canary

import (
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/canary"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/evalstore"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(toolstore.Canaries, verifyCanary),
		integrity.Of(toolstore.CanaryStarts, func(e integrity.Exam, starts int) {
			e.Named("")
			e.Want(starts > 0, "it counts no canary")
		}),
	}
}

func verifyCanary(e integrity.Exam, status contracts.CanaryStatus) {
	e.Named(toolstore.CanaryID(status.Tool, status.ID))
	e.Check(canary.CheckPercent(status.Percent))
	registry.NeedArtifact(e, status.Tool, status.Artifact)
	integrity.Need(e, toolstore.Releases, toolstore.ReleaseID(status.Tool, status.Release))
	decided := integrity.Read(e, evalstore.Evaluations, status.Decision)
	e.Want(decided.Candidate == status.Artifact, "its decision is about another artifact")
	tool := registry.ReadTool(e, status.Tool)
	if status.Ended != nil {
		e.Want(!isRunning(tool, status.ID), "it has ended, and its tool still has it")
		e.Want(strings.HasPrefix(e.Rank, toolstore.EndedCanaries+status.Tool+"/"), "it is not listed as ended")
		return
	}
	e.Want(integrity.Same(tool.Canary, &status.Canary), "it is running, and is not its tool's canary")
	e.Want(e.Rank == toolstore.RunningCanaries+status.Tool, "it is not listed as running")
}
