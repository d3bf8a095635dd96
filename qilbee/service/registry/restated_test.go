package registry_test

import (
	"testing"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// onlyA gives one artifact whether or not its push names the function.
const onlyA, alsoRun = "def a(): return 1\n", "def a(): return 1\ndef run(): return 2\n"

func (r rig) evaluate(request contracts.EvaluationRequest) contracts.Evaluation {
	request.Cases = []contracts.Case{{Input: []byte(`{}`), Succeeds: true}}
	return must(r.Client.Decide(r.Context(), must(r.Client.Evaluate(r.Context(), client.NewID(), request)), nil))
}

func TestADevelopmentKeepsTheDefaultProfileThatOverrodeTheFiles(t *testing.T) {
	r := equipped(t)
	source := declaring("profile = 'roomy'") + one
	released := r.ship("f", contracts.PushRequest{Source: source, Profile: contracts.DefaultProfile})
	d, candidate := r.candidate(contracts.DevelopmentRequest{Tool: "f", Objective: "Tidy it"}, source+"# tidy")
	if candidate.Profile != released.Profile || d.Inherited.Flags() != "--profile default" {
		t.Errorf("it inherited %+v, and its candidate is %+v", d.Inherited, candidate)
	}
}

func TestOptionsAreThoseOfTheShipThatMadeTheRelease(t *testing.T) {
	r := start(t)
	bare, named := contracts.PushRequest{Source: onlyA}, contracts.PushRequest{Source: onlyA, Function: "a"}

	must(r.Client.Push(t.Context(), "pushed", bare))
	r.ship("pushed", named)

	r.evaluate(contracts.EvaluationRequest{Tool: "evaluated", Push: &bare})
	r.ship("evaluated", named)

	r.ship("released", bare)
	r.ship("released", named)

	must(r.Client.Push(t.Context(), "stepwise", bare))
	must(r.Client.Push(t.Context(), "stepwise", named))
	accepted := r.evaluate(contracts.EvaluationRequest{Tool: "stepwise"})
	must(r.Client.Push(t.Context(), "stepwise", bare))
	must(r.Client.Publish(t.Context(), "stepwise", contracts.PublishRequest{Decision: accepted.ID}))

	for _, tool := range []string{"pushed", "evaluated", "released", "stepwise"} {
		r.expectInherited(tool, alsoRun, "--function a")
	}
}

func TestOnlyAPublishChangesWhatAReleasePassesOn(t *testing.T) {
	r := start(t)
	r.ship("f", contracts.PushRequest{Source: onlyA, Function: "a"})
	decision := must(r.Client.Tool(t.Context(), "f")).Release.Decision
	afresh := contracts.PushRequest{Source: onlyA, NoInherit: true}

	must(r.Client.Push(t.Context(), "f", afresh))
	must(r.Client.Publish(t.Context(), "f", contracts.PublishRequest{Decision: decision}))
	r.evaluate(contracts.EvaluationRequest{Tool: "f", Push: &afresh})
	r.expectInherited("f", alsoRun, "--function a")

	r.ship("f", afresh)
	r.expectInherited("f", alsoRun, "")
}

func TestRestatedOptionsOutlastARollbackAndAMove(t *testing.T) {
	r := start(t)
	r.profile("usual", func(p *contracts.ProfileRequest) { roomy(p); p.Default = true })
	r.profile("later", func(p *contracts.ProfileRequest) { roomy(p); p.Spec.TimeZone = "Asia/Tokyo" })
	const want = "--profile usual --function a"
	named := contracts.PushRequest{Source: onlyA, Function: "a", Profile: "usual"}
	r.ship("f", contracts.PushRequest{Source: onlyA})
	r.ship("f", named)
	r.ship("f", contracts.PushRequest{Source: onlyA + "# again", NoInherit: true})
	must(r.Client.Rollback(t.Context(), "f", client.NewID(), contracts.RollbackRequest{}))
	r.expectInherited("f", alsoRun, want)

	request := contracts.MoveRequest{Profiles: []contracts.Replacement{{From: "usual", To: "later"}}}
	move := must(r.Client.Move(t.Context(), client.NewID(), request))
	for move.FinishedAt.IsZero() {
		move = must(r.Client.MoveStatus(t.Context(), move.ID, time.Minute))
	}
	moved := must(r.Client.Tool(t.Context(), "f")).Release
	if moved.MovedFrom == 0 {
		t.Fatalf("it was not moved: %+v", moved)
	}
	r.expectInherited("f", alsoRun, want)

}
