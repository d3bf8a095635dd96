package conformance

import (
	"bytes"
	"encoding/json"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

// changedAnswers requires a refusal for a replay, and returns that.
func (t *checker) changedAnswers(a answer) contracts.Replay {
	a.refused(contracts.AnswersChanged)
	var refusal struct {
		Replay contracts.Replay `json:"replay"`
	}
	t.need(json.Unmarshal(a.body, &refusal), "read the refusal")
	t.require(refusal.Replay.Outcome == contracts.ReplayChanged, "the refusal has no replay that changed: %s", a)
	return refusal.Replay
}

func replayHoldsUpChanges(t *checker) {
	t.install()
	t.admin.succeeds("live")
	t.admin.succeeds("other")
	harmless := t.ship(scripted.Source{Revision: "harmless"})
	t.require(harmless.Replay != nil && harmless.Replay.Findings != nil && harmless.Replay.Findings.Same == 2,
		"a harmless release was not replayed on both calls: %s", t.encode(harmless))

	t.changedAnswers(t.admin.publish(t.accepts(t.proposal(revision("live", scripted.Fail)))))
	wrong := t.accepts(t.proposal(revision("live", scripted.Wrong)))
	found := t.changedAnswers(t.admin.publish(wrong)).Findings
	t.require(found != nil && found.Changed == 1 && len(found.Changes) == 1 && found.Changes[0].Call == "live" &&
		string(found.Changes[0].Old.Output) == `"live"`, "the findings are %s", t.encode(found))
	t.require(len(t.history()) == 2, "a refused publish made a release")

	accepting := contracts.PublishRequest{Decision: wrong.ID, AcceptChanges: true}
	must[contracts.Release](t.admin.publishWith(accepting))
	// Callers now get the accepted answer, so going back to the recorded one is a change, unless a case asks for it.
	t.changedAnswers(t.admin.publish(t.accepts(t.proposal(scripted.Source{Revision: "back"}))))
	t.ship(scripted.Source{Revision: "back"}, "live")
}

func replayKeepsCallersData(t *checker) {
	t.install()
	t.admin.succeeds("private-input")
	wrong := t.accepts(t.proposal(revision("private-input", scripted.Wrong)))
	blind := t.key("publisher", contracts.CanPublish)
	refusal := blind.publish(wrong)
	for _, a := range []answer{refusal, blind.get("~/evaluations/" + wrong.ID + "/replay")} {
		t.require(!bytes.Contains(a.body, []byte("private-input")) && !bytes.Contains(a.body, []byte(`"findings"`)),
			"a key that may not read calls was told: %s", a)
	}
	t.changedAnswers(refusal)
}

func networkIsNotReplayed(t *checker) {
	t.installWithNetwork()
	t.admin.succeeds("effect")
	released := t.ship(revision("effect", scripted.Wrong))
	t.require(released.Replay != nil && released.Replay.Outcome == contracts.ReplaySkipped,
		"the release does not say that it was not replayed: %s", t.encode(released))
	t.dispatchedOnce("effect")
}
