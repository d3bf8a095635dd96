package release

import (
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/qilbee/service/search"
)

// RecordKinds are this package's records, for integrity.Check. The releases themselves are the registry's.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(releasedTools, func(e integrity.Exam, address Address) {
			e.Named(address.String())
			registry.NeedTool(e.At(address.Namespace), address.Tool)
		}),
		integrity.Of(rollbackRequests, func(e integrity.Exam, asked access.Answered[contracts.Release]) {
			registry.NeedEntry(e, asked.Answer)
		}),
		integrity.Of(signalRequests, verifySignal),
	}
}

// NeedIndexed wants a released tool to be where a search and a move find it.
func NeedIndexed(e integrity.Exam, tool string) {
	search.NeedListing(e, tool)
	integrity.Need(e.At(everywhere), releasedTools, Address{e.In, tool}.String())
}

func verifySignal(e integrity.Exam, asked access.Answered[contracts.Signal]) {
	signal := asked.Answer
	e.Named(signal.ID)
	tool, err := registry.Catalog{Store: e.Store}.Tool(e.Ctx, e.In, signal.Tool)
	e.Check(err)
	e.Want(tool.Value.Revocation(signal.Artifact) != nil, "its artifact is not revoked")
	if signal.Fallback != nil {
		registry.NeedEntry(e, *signal.Fallback)
	}
}
