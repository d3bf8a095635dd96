package development

import (
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/qilbee/service/registry"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(developments, verifyDevelopment),
		developmentlist.RecordKind(),
		integrity.Of(briefs, verifyBrief),
		integrity.Of(details, needOwner[contracts.AttemptDetail]),
		integrity.Of(requests, needOwner[access.Answered[struct{}]]),
		integrity.Of(reports, needOwner[access.Answered[struct{}]]),
		integrity.Of(tests, func(e integrity.Exam, t test) {
			e.Named(attemptID(t.Development, t.Attempt))
			e.Scheduled(development.Testing(integrity.Read(e, developments, t.Development), t.Attempt))
		}),
		integrity.Of(queue, func(e integrity.Exam, at location) {
			e.Named(at.Scope + "/" + at.ID)
			waits := developmentAt(e, at).State == contracts.DevelopmentRequested
			e.Want((e.Rank != "") == waits, "it does not agree with its development on whether that waits")
		}),
		integrity.Of(claims, func(e integrity.Exam, asked access.Answered[location]) {
			d := developmentAt(e, asked.Answer)
			e.Want(asked.Answer.Fence <= d.Lease.Fence, "its fence is ahead of its development's")
		}),
		integrity.Of(workers, nil),
	}
}

// needOwner is for a record whose ID starts with its development's.
func needOwner[T any](e integrity.Exam, _ T) {
	id, _, _ := strings.Cut(e.ID, "/")
	integrity.Need(e, developments, id)
}

func developmentAt(e integrity.Exam, at location) contracts.Development {
	return integrity.Read(e.At(contracts.Namespace{Tenant: e.In.Tenant, Scope: at.Scope}), developments, at.ID)
}

func verifyDevelopment(e integrity.Exam, d contracts.Development) {
	e.Named(d.ID)
	e.Within(d.Namespace)
	e.Scheduled(!development.Due(d).IsZero())
	registry.NeedArtifact(e, d.Tool, d.Parent, d.Candidate)
	integrity.Need(e, briefs, d.ID)
	if !development.Automatic(d) {
		integrity.Need(e, requests, d.ID)
	}
	integrity.Need(e.At(contracts.Namespace{Tenant: d.Tenant}), queue, d.Scope+"/"+d.ID)
	var last contracts.DevelopmentAttempt
	for _, last = range d.Attempts {
		if id := attemptID(d.ID, last.Number); last.Candidate != "" {
			registry.NeedArtifact(e, d.Tool, last.Candidate)
			integrity.Need(e, details, id)
			integrity.Need(e, tests, id)
		}
	}
	earned := last.State == contracts.AttemptPassed && last.Candidate == d.Candidate
	e.Want(earned || d.State != contracts.DevelopmentSucceeded, "it succeeded with a candidate that did not pass")
}

func verifyBrief(e integrity.Exam, brief contracts.Brief) {
	d := integrity.Read(e, developments, e.ID)
	e.Want(len(brief.Cases) == d.Cases, "it has %d cases of its development's %d", len(brief.Cases), d.Cases)
	if brief.Parent != nil {
		integrity.Digests(e, brief.Parent.Manifest, d.Parent)
	}
	if brief.Failure == nil {
		return
	}
	integrity.Digests(e, brief.Failure.Input, d.Repairs.Input)
	// The platform writes that one failure itself, in location of the result that was signed.
	if d.Repairs.Code != contracts.FailChildUnfinished {
		integrity.Digests(e, brief.Failure.Result, d.Repairs.Result)
	}
}
