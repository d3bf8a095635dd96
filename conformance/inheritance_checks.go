package conformance

import (
	"reflect"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// barePush is a push of a source, with no options.
func (t *checker) barePush(revision string) contracts.PushRequest {
	return contracts.PushRequest{Source: string(t.encode(scripted.Source{Revision: revision}))}
}

// installWithOptions releases the revision "equipped" as release 2, and returns
// what a revision inherits from it. The tool is granted the secrets TOKEN and OTHER.
func (t *checker) installWithOptions() contracts.Inheritance {
	t.installWithNetwork()
	options := contracts.PushOptions{Profile: t.profile, Hosts: []string{unusedHost}, Secrets: []string{"TOKEN"}}
	var released contracts.Release
	t.setUp(func() {
		for _, name := range []string{"TOKEN", "OTHER"} {
			t.setSecret(name, t.name())
			t.grant(tool, contracts.GrantRequest{Secrets: []string{name}})
		}
		proposal := t.proposal(scripted.Source{Revision: "equipped"})
		proposal.Push.Hosts, proposal.Push.Secrets = options.Hosts, options.Secrets
		released = t.release(proposal)
	})
	return contracts.Inheritance{From: released.Artifact, PushOptions: options}
}

func (t *checker) inherits(got, want contracts.Inheritance) {
	t.require(reflect.DeepEqual(got, want), "it says that it inherited %s; want %s", t.encode(got), t.encode(want))
}

// runsWith requires that an artifact has another's profile, and these secrets.
func (t *checker) runsWith(a, other contracts.Artifact, secrets ...string) {
	t.require(a.Profile == other.Profile && slices.Equal(a.Secrets, secrets),
		"a revision has the profile %s and the secrets %v; want %s and %v",
		a.Profile, a.Secrets, other.Profile, secrets)
}

func revisionInherits(t *checker) {
	options := t.installWithOptions()
	released := t.artifact(options.From)
	changed := t.pushed(t.barePush("changed"))
	t.runsWith(changed, released, "TOKEN")
	t.inherits(changed.Inherited, options)
	t.require(t.pushed(t.barePush("equipped")).Digest == released.Digest,
		"the released source, pushed alone, is another artifact")

	empty := t.encode(map[string]any{"source": t.barePush("empty").Source, "hosts": []string{}, "secrets": []string{}})
	t.inherits(must[contracts.Artifact](t.admin.retry("POST ~/tools/tool/artifacts", []byte(empty))).Inherited, options)
	evaluation := t.admin.startEvaluation(contracts.EvaluationRequest{Tool: tool, Push: new(t.barePush("evaluated"))})
	t.inherits(evaluation.Inherited, options)
	t.awaitDecision(evaluation.ID)

	restating, rest := t.barePush("restating"), options
	restating.Secrets, rest.Secrets = []string{"OTHER"}, nil
	restated := t.pushed(restating)
	t.runsWith(restated, released, "OTHER")
	t.inherits(restated.Inherited, rest)

	// The default profile may have no executor, so this names one.
	plain := t.barePush("plain")
	plain.NoInherit, plain.Profile = true, t.profile
	disinherited := t.pushed(plain)
	t.runsWith(disinherited, released)
	t.inherits(disinherited.Inherited, contracts.Inheritance{})

	first := t.rollback(1)
	t.inherits(t.pushed(t.barePush("rolled back")).Inherited,
		contracts.Inheritance{From: first.Artifact, PushOptions: contracts.PushOptions{Profile: t.profile}})
	t.revoke(t.rollback(2))
	t.inherits(t.pushed(t.barePush("revoked")).Inherited, options)
}

func inheritingGrantsNothing(t *checker) {
	t.installWithOptions()
	t.grant(tool, contracts.GrantRequest{Secrets: []string{"TOKEN"}, Withdraw: true})
	push := t.barePush("changed")
	push.Profile = t.profile
	t.admin.push(tool, push).refused(contracts.NotGranted)
	push.Grant = true
	t.admin.push(tool, push).refused(contracts.NotGranted)
	t.admin.call("withdrawn", "").refused(contracts.NotGranted)

	push.Secrets = []string{"TOKEN"}
	t.pushed(push)
	t.admin.succeeds("granted")
}

func developmentInherits(t *checker) {
	options := t.installWithOptions()
	released := t.artifact(options.From)
	t.revoke(t.history()[0])
	t.startDevelopment("work", contracts.Budget{}).attempt(scripted.Source{}, nil)
	d := t.awaitDevelopment("work", contracts.DevelopmentSucceeded)
	t.runsWith(t.artifact(d.Candidate), released, "TOKEN")
	t.inherits(d.Inherited, options)
}
