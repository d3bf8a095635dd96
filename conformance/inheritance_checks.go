package conformance

import (
	"net/http"
	"reflect"
	"slices"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// barePush is a push of a source, with no options.
func (t *trial) barePush(revision string) contracts.PushRequest {
	return contracts.PushRequest{Source: string(t.encode(scripted.Source{Revision: revision}))}
}

func (t *trial) pushed(request contracts.PushRequest) contracts.Artifact {
	return must[contracts.Artifact](t, t.owner().push(tool, request))
}

// installWithOptions releases the revision "equipped" as release 2, and returns
// what that hands down. The tool is granted the secrets TOKEN and OTHER.
func (t *trial) installWithOptions() contracts.Inheritance {
	t.install(true)
	options := contracts.PushOptions{
		Profile: t.profile,
		Hosts:   []string{"host.invalid:443"},
		Secrets: []string{"TOKEN"},
	}
	var released contracts.Release
	t.setUp(func() {
		for _, name := range []string{"TOKEN", "OTHER"} {
			must[contracts.Secret](t, t.owner().send("PUT ~/secrets/"+name, contracts.SecretRequest{Value: t.name()}))
			t.grant(tool, contracts.GrantRequest{Secrets: []string{name}})
		}
		proposal := t.proposal(scripted.Source{Revision: "equipped"})
		proposal.Push.Hosts, proposal.Push.Secrets = options.Hosts, options.Secrets
		released = must[contracts.Release](t, t.owner().publish(t.decide(proposal, contracts.VerdictAccepted)))
	})
	return contracts.Inheritance{From: released.Artifact, PushOptions: options}
}

func (t *trial) inherits(got, want contracts.Inheritance) {
	t.require(reflect.DeepEqual(got, want), "it says that it inherited %s; want %s", t.encode(got), t.encode(want))
}

func (t *trial) artifact(digest string) contracts.Artifact {
	return must[contracts.Artifact](t, t.owner().send("GET ~/tools/tool/artifacts/"+digest, nil))
}

// runsWith requires that an artifact has another's profile, and these secrets.
func (t *trial) runsWith(a, other contracts.Artifact, secrets ...string) {
	t.require(
		a.Profile == other.Profile && slices.Equal(a.Secrets, secrets),
		"a revision has the profile %s and the secrets %v; want %s and %v", a.Profile, a.Secrets, other.Profile,
		secrets,
	)
}

func revisionInherits(t *trial) {
	options := t.installWithOptions()
	released := t.artifact(string(options.From))
	changed := t.pushed(t.barePush("changed"))
	t.runsWith(changed, released, "TOKEN")
	t.inherits(changed.Inherited, options)
	t.require(
		t.pushed(t.barePush("equipped")).Digest == released.Digest,
		"the released source, pushed alone, is another artifact",
	)

	empty := t.encode(map[string]any{"source": t.barePush("empty").Source, "hosts": []string{}, "secrets": []string{}})
	t.inherits(
		must[contracts.Artifact](t, t.owner().persist("POST ~/tools/tool/artifacts", []byte(empty))).Inherited, options,
	)
	evaluation := must[contracts.Evaluation](
		t, t.owner().evaluate(contracts.EvaluationRequest{Tool: tool, Push: new(t.barePush("evaluated"))}),
	)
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

	first := must[contracts.Release](t, t.owner().rollback(1))
	t.inherits(t.pushed(t.barePush("rolled back")).Inherited,
		contracts.Inheritance{From: first.Artifact, PushOptions: contracts.PushOptions{Profile: t.profile}})
	must[contracts.Tool](t, t.owner().revoke(must[contracts.Release](t, t.owner().rollback(2))))
	t.inherits(t.pushed(t.barePush("revoked")).Inherited, options)
}

func inheritingGrantsNothing(t *trial) {
	t.installWithOptions()
	t.grant(tool, contracts.GrantRequest{Secrets: []string{"TOKEN"}, Withdraw: true})
	push := t.barePush("changed")
	push.Profile = t.profile
	t.owner().push(tool, push).notGranted()
	push.Grant = true
	t.owner().push(tool, push).notGranted()
	t.owner().call("withdrawn", "").notGranted()

	push.Secrets = []string{"TOKEN"}
	t.pushed(push)
	t.owner().call("granted", "").is(contracts.StateSucceeded)
}

func developmentInherits(t *trial) {
	options := t.installWithOptions()
	released := t.artifact(string(options.From))
	must[contracts.Tool](t, t.owner().revoke(t.history()[0]))
	t.begin("work", contracts.Budget{}).attempt(scripted.Source{}, nil)
	d := t.reaches("work", contracts.DevelopmentSucceeded)
	t.runsWith(t.artifact(string(d.Candidate)), released, "TOKEN")
	t.inherits(d.Inherited, options)
}

// pythonSettings only pushes and evaluates. Its host is never granted, and nothing contacts it.
func pythonSettings(t *trial) {
	const functions = "def first(code): return 42\ndef second(code): return 42\n"
	declaring := func(setting string) contracts.PushRequest {
		return contracts.PushRequest{Source: "# /// script\n# [tool.qilbee]\n# " + setting + "\n# ///\n" + functions}
	}
	ship := func(push contracts.PushRequest) contracts.Artifact {
		proposal := pythonProposal("")
		proposal.Push = &push
		release := must[contracts.Release](t, t.owner().publish(t.decide(proposal, contracts.VerdictAccepted)))
		return t.artifact(string(release.Artifact))
	}
	var standard contracts.Artifact
	t.setUp(func() {
		standard = t.pushed(contracts.PushRequest{Source: interpreter})
		t.runtime = standard.Runtime
		t.profile = t.createProfile(contracts.ProfileSpec{Limits: contracts.Limits{OutputBytes: 64 << 10}})
		t.grant(tool, contracts.GrantRequest{Profile: t.profile, Secrets: []string{"TOKEN"}})
	})
	released := ship(
		contracts.PushRequest{Source: functions, Function: "second", Profile: t.profile, Secrets: []string{"TOKEN"}},
	)

	changed := t.pushed(contracts.PushRequest{Source: functions + "# changed\n"})
	t.require(
		changed.Function == "second", "a revision's function is %s; want the released one's, second", changed.Function,
	)
	t.runsWith(changed, released, "TOKEN")
	renamed := t.pushed(contracts.PushRequest{Source: "def renamed(code): return 42\n"})
	t.require(
		renamed.Function == "renamed", "a revision's function is %s; want its only one, renamed", renamed.Function,
	)

	t.runsWith(t.pushed(declaring(`secrets = []`)), released)
	t.runsWith(t.pushed(declaring(`profile = "default"`)), standard, "TOKEN")
	t.owner().push(tool, declaring(`profil = "default"`)).refused(
		http.StatusUnprocessableEntity, contracts.InvalidSource,
	)
	greedy := declaring(`hosts = ["host.invalid"]`)
	greedy.Grant = true
	t.owner().push(tool, greedy).notGranted()

	t.runsWith(ship(declaring(`profile = "`+t.profile+`"`)), released, "TOKEN")
	t.runsWith(t.pushed(contracts.PushRequest{Source: functions + "# declares nothing\n"}), standard, "TOKEN")
}
