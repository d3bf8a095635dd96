package conformance

import (
	"bufio"
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/qilbee-tools/platform/conformance/internal/scripted"
	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
)

func filePath(content string) string { return "~/files/" + string(scripted.File(content).Digest) }

func (c caller) upload(content string) {
	stored := must[contracts.File](c.retry("PUT "+filePath(content), []byte(content)))
	c.t.require(stored.Content() == scripted.File(content).Content(), "the upload of %q gave %+v", content, stored)
}

// reads requires that the caller can download a file.
func (c caller) reads(content string) answer {
	a := c.retry("GET "+filePath(content), nil)
	c.t.require(a.accepted() && string(a.body) == content, "%s; want %q", a, content)
	return a
}

// cannotRead requires that a file is like none to the caller: it can neither fetch it nor give it to a tool.
func (c caller) cannotRead(content string) {
	c.get(filePath(content)).refused(contracts.NotFound)
	id := c.t.name()
	c.put(id, c.t.passing(id, content)).refused(contracts.UnknownFile)
	c.t.unused(id)
}

// passing is a call that is given a file, and returns it.
func (t *checker) passing(id, content string) contracts.CallRequest {
	request := t.request(id, "")
	request.Input = t.encode(scripted.Input{Tag: id, Value: t.encode([]any{scripted.File(content)})})
	return request
}

// writing is a call that returns a new file. Its input must not name that, or the caller would need it first.
func (t *checker) writing(id, content string) contracts.CallRequest {
	request := t.request(id, "")
	request.Input = t.encode(scripted.Input{Tag: id, Writes: content})
	return request
}

// caseWith expects a file back.
func (t *checker) caseWith(tag, content string) contracts.Case {
	pattern := map[string]any{"$file": map[string]any{"digest": scripted.File(content).Digest}}
	return contracts.Case{Input: t.passing(tag, content).Input, Expected: t.encode([]any{pattern})}
}

func (t *checker) wasGiven(tag string, contents ...string) {
	got := t.executor.Given(tag)
	t.require(
		slices.Equal(got, contents),
		"before the dispatch of %s, its executor had %q; want %q",
		tag,
		got,
		contents,
	)
}

func (t *checker) erase(id string) {
	path := "/v1/tenants/conformance-" + t.id + "/erasures/" + t.name()
	must[contracts.Erasure](t.admin.retry("PUT "+path, contracts.ErasureRequest{Scope: t.scope, Invocation: id}))
	t.eventually("the erasure of "+id+" ends", func() bool {
		return must[contracts.Erasure](t.admin.get(path + "?wait_ms=1000")).Ended()
	})
}

// follow reads a call's events after an ID, until their end. It tells seen of each line as that comes.
func (c caller) follow(id, after string, seen func(line []byte)) (events []contracts.CallEvent) {
	t := c.t
	ctx, cancel := context.WithTimeout(t.ctx, t.Patience)
	defer cancel()
	request, err := c.newRequest(ctx, "GET ~/invocations/"+id+"/events", nil)
	t.need(err, "follow "+id)
	if after != "" {
		request.Header.Set("Last-Event-ID", after)
	}
	response, err := t.Transport.RoundTrip(request)
	t.need(err, "follow "+id)
	defer response.Body.Close()
	t.require(strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream"),
		"the events of %s came with status %d, as %q", id, response.StatusCode, response.Header.Get("Content-Type"))
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		seen(lines.Bytes())
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if !isData {
			continue
		}
		var event contracts.CallEvent
		t.require(strictjson.Unmarshal(data, &event) == nil, "an event of %s has the data %q", id, data)
		events = append(events, event)
	}
	return events
}
