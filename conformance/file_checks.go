package conformance

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
)

const (
	sentText = "<script>what a caller sent</script>"
	madeText = "<script>what a tool made</script>"
)

func filesGoInAndOut(t *checker) {
	t.install()
	t.admin.upload(sentText)
	t.lastGateway().put("given", t.passing("given", sentText)).is(contracts.StateSucceeded)
	t.wasGiven("given", sentText)

	receipt := t.admin.put("made", t.writing("made", madeText)).is(contracts.StateSucceeded)
	t.require(
		slices.Equal(receipt.Files, []contracts.File{scripted.File(madeText)}),
		"the receipt has %+v",
		receipt.Files,
	)
	header := t.lastGateway().reads(madeText).header
	t.require(
		!strings.Contains(header.Get("Content-Type"), "html") && header.Get("X-Content-Type-Options") == "nosniff" &&
			strings.HasPrefix(
				header.Get("Content-Disposition"),
				"attachment",
			),
		"a download could run as a page: %v",
		header,
	)
	t.admin.put("next", t.passing("next", madeText)).is(contracts.StateSucceeded)
	t.wasGiven("next", madeText)
}

func badFilesUseNoID(t *checker) {
	t.install()
	t.admin.send("PUT "+filePath(sentText), []byte(madeText)).refused(contracts.InvalidRequest)
	t.admin.cannotRead(sentText)
	t.admin.cannotRead(madeText)

	t.admin.upload(sentText)
	request, huge := t.request("a", ""), scripted.File(sentText)
	huge.Size = contracts.DefaultFileBytes + 1
	request.Input = t.encode(scripted.Input{Tag: "a", Value: t.encode(huge)})
	t.admin.put("a", request).refused(contracts.LimitExceeded)
	t.unused("a")
	t.admin.put("a", t.passing("a", sentText)).is(contracts.StateSucceeded)
}

func filesNeedTheFeature(t *checker) {
	t.install()
	t.admin.upload(sentText)
	t.executor.Set(scripted.Faults{NoFiles: true})
	t.eventually("a call with a file is refused", func() bool {
		id := t.name()
		return t.admin.send("PUT ~/invocations/"+id, t.passing(id, sentText)).status == http.StatusServiceUnavailable
	})
	t.admin.succeeds("plain")
}

func aDigestGivesNoAccess(t *checker) {
	t.install()
	owner, other := t.key("owner", contracts.CanInvoke), t.key("other", contracts.CanInvoke)
	reader := t.key("reader", contracts.CanRead, contracts.CanInvoke)
	author := t.key("author", contracts.CanDevelop, contracts.CanEvaluate)
	owner.upload(sentText)
	owner.reads(sentText)
	reader.cannotRead(sentText)

	owner.put("given", t.passing("given", sentText)).is(contracts.StateSucceeded)
	owner.put("made", t.writing("made", madeText)).is(contracts.StateSucceeded)
	for _, content := range []string{sentText, madeText} {
		owner.reads(content)
		reader.reads(content)
		other.cannotRead(content)
		t.as(t.strangerToken).get(filePath(content)).refused(contracts.NotFound)

		proposal := t.proposal(scripted.Source{Revision: t.name()})
		proposal.Cases = []contracts.Case{t.caseWith("guess", content)}
		author.evaluate(proposal).refused(contracts.UnknownFile)
		proposal.Push.Files = contracts.DataFiles{"data.html": scripted.File(content).Content()}
		author.push(tool, *proposal.Push).refused(contracts.UnknownFile)
	}
	// The scope has the file, and still only its bytes are proof of having it.
	other.send("PUT "+filePath(sentText), []byte{}).refused(contracts.InvalidRequest)
	other.cannotRead(sentText)
	other.upload(sentText)
	other.reads(sentText)
}

func filesComeBeforeReceipts(t *checker) {
	t.install()
	for id, faults := range map[string]scripted.Faults{"withheld": {WithholdFiles: true}, "altered": {AlterFiles: true}} {
		t.executor.Set(faults)
		t.admin.put(id, withoutWait(t.writing(id, madeText+id))).is(openStates...)
		t.staysUnknown(id)
		t.admin.get(filePath(madeText + id)).refused(contracts.NotFound)
		t.executor.Set(scripted.Faults{})
		t.settles(id, contracts.StateSucceeded)
		t.admin.reads(madeText + id)
	}
}

func resultsNameOnlyTheirOwn(t *checker) {
	t.install()
	t.key("owner", contracts.CanInvoke).upload(sentText)
	other := t.key("other", contracts.CanInvoke)
	request := withoutWait(t.request("claims", ""))
	request.Input = t.encode(scripted.Input{Tag: "claims", Writes: sentText, Do: scripted.Claim})
	other.put("claims", request).is(openStates...)
	t.staysUnknown("claims")
	other.cannotRead(sentText)
}

func filesSurviveACrash(t *checker) {
	t.install()
	t.admin.upload(sentText)
	t.executor.Set(scripted.Faults{WithholdFiles: true})
	t.admin.put("made", withoutWait(t.writing("made", madeText))).is(openStates...)
	t.awaitDispatch("made")
	t.crash(func() { t.executor.Set(scripted.Faults{}) })
	t.settles("made", contracts.StateSucceeded)
	t.admin.reads(madeText)
	t.admin.reads(sentText)
	t.dispatchedOnce("made")
}

func filesGoWithTheirLastHolder(t *checker) {
	t.install()
	t.admin.upload(sentText)
	for _, id := range []string{"first", "second"} {
		t.admin.put(id, t.passing(id, sentText)).is(contracts.StateSucceeded)
	}
	t.admin.put("made", t.writing("made", madeText)).is(contracts.StateSucceeded)
	t.erase("first")
	t.admin.reads(sentText)
	t.erase("second")
	t.admin.cannotRead(sentText)
	t.admin.reads(madeText)
	t.erase("made")
	t.admin.cannotRead(madeText)
	replayed := t.admin.put("first", t.passing("first", sentText)).is(contracts.StateSucceeded)
	t.require(replayed.PayloadErased && len(replayed.Files) == 0, "an erased call replays as %s", t.encode(replayed))
}

func casesAndToolsHoldFiles(t *checker) {
	const data, hidden = "a table that ships with the tool", "the fixture of a hidden case"
	t.install()
	proposal := t.proposal(scripted.Source{Revision: "with files"})
	proposal.Push.Files = contracts.DataFiles{"data/table.txt": scripted.File(data).Content()}
	proposal.Cases = []contracts.Case{t.caseWith("shown", sentText), t.caseWith("secret", hidden)}
	proposal.Cases[1].Hidden = true
	for _, content := range []string{data, sentText, hidden} {
		t.admin.upload(content)
	}
	t.release(proposal)
	t.admin.succeeds("a")
	t.wasGiven("a", data)

	reader := t.key("reader", contracts.CanRead, contracts.CanInvoke, contracts.CanEvaluate)
	reader.reads(data)
	reader.reads(sentText)
	reader.cannotRead(hidden)
	t.key("auditor", contracts.CanAudit).reads(hidden)
	t.key("caller", contracts.CanInvoke).cannotRead(data)
}

func childrenPassFiles(t *checker) {
	t.install()
	parent := t.proposal(scripted.Source{Revision: "parent", Calls: []string{tool}}, "base")
	parent.Tool = "parent"
	t.release(parent)
	t.admin.upload(sentText)
	request := t.request("tree", "")
	request.Tool, request.Input = "parent", t.encode(scripted.Input{Tag: "tree", Children: []scripted.Step{
		{Tool: tool, Input: scripted.Input{Tag: "given", Value: t.encode(scripted.File(sentText))}},
		{Tool: tool, Input: scripted.Input{Tag: "made", Writes: madeText}},
	}})
	t.admin.put("tree", request).is(contracts.StateSucceeded)
	t.wasGiven("given", sentText)
	told := t.executor.Answers("tree")[1].Files
	t.require(
		slices.Equal(told, []contracts.File{scripted.File(madeText)}),
		"the parent was told of the files %+v",
		told,
	)
	t.admin.reads(madeText)
	t.erase("tree")
	t.admin.cannotRead(sentText)
	t.admin.cannotRead(madeText)
}

func eventsFollowACall(t *checker) {
	t.install()
	request := t.request("a", scripted.Hold)
	request.Input = t.encode(scripted.Input{Tag: "a", Do: scripted.Hold, Logs: "event: end\n\nthen the rest"})
	t.admin.put("a", request).is(openStates...)
	t.awaitDispatch("a")
	t.key("other", contracts.CanInvoke).get("~/invocations/a/events").refused(contracts.Forbidden)

	events := t.lastGateway().follow("a", "", func(line []byte) {
		if bytes.Contains(line, []byte(scripted.Halfway.Message)) {
			t.executor.Finish("a")
		}
	})
	want := []contracts.CallEvent{
		{Logs: "event: end\n\n"}, {Progress: &scripted.Halfway}, {Logs: "then the rest"},
		{State: contracts.StateSucceeded},
	}
	t.require(
		bytes.Equal(t.encode(events), t.encode(want)),
		"the events are %s; want %s",
		t.encode(events),
		t.encode(want),
	)
	resumed := t.admin.follow("a", "12", func([]byte) {})
	t.require(bytes.Equal(t.encode(resumed), t.encode(want[2:])), "after the ID 12 come %s", t.encode(resumed))
}
