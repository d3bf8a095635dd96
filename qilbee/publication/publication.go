// Package publication evaluates candidates, and moves and reviews releases. The rules are in
// packages decision and release; this one authorises, runs and stores their steps.
package publication

import (
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
	"github.com/qilbee-tools/platform/qilbee/service/caserun"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
	"github.com/qilbee-tools/platform/storage"
)

const (
	evaluations  storage.Table[contracts.Evaluation]   = "evaluation"
	trials       storage.Table[[]contracts.Trial]      = "trials"
	hiddenTrials storage.Table[contracts.HiddenTrials] = "hidden_trials"
	// bindings maps a binding's digest to its latest evaluation.
	bindings storage.Table[string] = "binding"

	evaluationRequests storage.Table[access.Answered[string]]            = "evaluation_request"
	rollbackRequests   storage.Table[access.Answered[contracts.Release]] = "rollback_request"
)

// Service is safe for concurrent use. Each method but Run authorises its caller.
type Service struct {
	gate     access.Gate
	store    storage.Store
	registry registry.Registry
	catalog  registry.Catalog
	invoker  caserun.Invoker
	calls    callstore.Calls
	wake     chan struct{}
	// shares maps each tenant to its *share.
	shares sync.Map
}

// New returns the service. Evaluations and reviews advance only while some server Runs one.
func New(tools registry.Registry, invoker caserun.Invoker) *Service {
	return &Service{
		gate: tools.Gate, store: tools.Gate.Store, registry: tools, catalog: tools.Catalog(), invoker: invoker,
		calls: callstore.Calls{Store: tools.Gate.Store},
		wake:  make(chan struct{}, 1),
	}
}

// nudge tells this server's runner that an evaluation is due.
func (s *Service) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// checkIsTool keeps a procedure, which only the learning runtime judges, from being taken for a tool.
func checkIsTool(artifact contracts.Artifact) error {
	if artifact.Kind != contracts.KindTool {
		return contracts.InvalidRequest.Errorf(
			"%s is a %s, and only a tool can be evaluated, published or signalled", artifact.Tool, artifact.Kind,
		)
	}
	return nil
}

// shown is an evaluation as a caller may see it. Every one that leaves this package goes through it.
func shown(e contracts.Evaluation, caller contracts.Principal) contracts.Evaluation {
	if caller.Can(contracts.CanAudit) {
		return e
	}
	return decision.Conceal(e)
}
