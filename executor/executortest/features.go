package executortest

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/executor"
)

const forwards, backwards = "\x00 a file \xff", "\xff elif a \x00"

func contentOf(text string) contracts.Content {
	return contracts.Content{Size: int64(len(text)), Digest: digest.Bytes([]byte(text))}
}

func (t *rig) files() executor.FileStore {
	return feature[executor.FileStore](t)
}

// reversal is a dispatch of Reverse, on a file that is yet to be staged.
func (t *rig) reversal(operation string) executor.Dispatch {
	content := contentOf(forwards)
	file := contracts.File{
		Name:      "a.bin",
		MediaType: "application/octet-stream",
		Size:      content.Size,
		Digest:    content.Digest,
	}
	input, err := json.Marshal(map[string]contracts.File{"file": file})
	t.check(err)
	return t.dispatch(operation, t.Reverse, string(input))
}

// stage reports whether the file is missing.
func (t *rig) stage(tenant, operation string) (missing bool) {
	request := executor.Staging{Tenant: tenant, Operation: operation, Inputs: []contracts.Content{contentOf(forwards)}}
	digests, err := t.files().Stage(t.ctx, request)
	if err != nil {
		t.errorf("stage: %v", err)
	}
	return slices.Contains(digests, contentOf(forwards).Digest)
}

func (t *rig) put(operation, text string) error {
	return t.files().PutFile(t.ctx, operation, contentOf(forwards), strings.NewReader(text))
}

func staging(t *rig) {
	unstaged, unsent := t.reversal("unstaged"), t.reversal("unsent")
	t.send(unstaged, contracts.OutcomeNotStarted)
	if t.put(unsent.Ticket.Operation, forwards) == nil {
		t.errorf("it took a file that was not staged")
	}
	t.stage(t.tenant, unsent.Ticket.Operation)
	for _, wrong := range []string{backwards, forwards[1:]} {
		if t.put(unsent.Ticket.Operation, wrong) == nil || !t.stage(t.tenant, unsent.Ticket.Operation) {
			t.errorf("it took %q for %q", wrong, forwards)
		}
	}
	t.send(unsent, contracts.OutcomeNotStarted)

	operations := []string{unsent.Ticket.Operation}
	var batch sync.WaitGroup
	for _, name := range []string{"a", "b", "c", "d"} {
		d := t.reversal(name)
		operations = append(operations, d.Ticket.Operation)
		batch.Go(func() {
			if t.stage(t.tenant, d.Ticket.Operation) {
				if err := t.put(d.Ticket.Operation, forwards); err != nil {
					t.errorf("beside others that send the same file: %v", err)
				}
			}
			t.send(d, contracts.OutcomeSucceeded)
		})
	}
	batch.Wait()
	if !t.stage(t.tenant+"-other", t.tenant+"-other/scope/a") {
		t.errorf("S5: a tenant has another's file")
	}
	t.acknowledge(operations...)
	if !t.stage(t.tenant, t.operation("later")) {
		t.errorf("S5: an input outlived the acknowledgement of its calls")
	}
}

func resultFiles(t *rig) {
	d, other := t.reversal("reverse"), t.dispatch("other", t.Echo, `{}`)
	t.stage(t.tenant, d.Ticket.Operation)
	t.check(t.put(d.Ticket.Operation, forwards))
	result, want := t.send(d, contracts.OutcomeSucceeded).Result, contentOf(backwards)
	if len(result.Files) != 1 || result.Files[0].Content() != want ||
		!slices.Equal(result.Files, contracts.FindFiles(result.Output)) {
		t.fatalf("the output is %s, and its files %+v", result.Output, result.Files)
	}
	read := func(ticket contracts.Ticket, sum digest.Digest) (string, error) {
		file, err := t.files().OpenFile(t.ctx, executor.FileQuery{Ticket: ticket, Digest: sum})
		if err != nil {
			return "", err
		}
		defer file.Close()
		got, err := io.ReadAll(file)
		return string(got), err
	}
	t.send(other, contracts.OutcomeSucceeded)
	for i := range 2 {
		if i > 0 {
			t.restart()
		}
		if got, err := read(d.Ticket, want.Digest); err != nil || got != backwards {
			t.errorf("S5: the result's file is %q, %v", got, err)
		}
		if _, err := read(other.Ticket, want.Digest); !errors.Is(err, contracts.NotFound) {
			t.errorf("S5: asking for the file as another operation's gave %v", err)
		}
	}
	t.acknowledge(d.Ticket.Operation)
	if _, err := read(d.Ticket, want.Digest); !errors.Is(err, contracts.NotFound) {
		t.errorf("S5: after the acknowledgement, asking for the file gave %v", err)
	}
}

func events(t *rig) {
	source := feature[executor.EventSource](t)
	d := t.dispatch("chatter", t.Chatter, `{}`)
	ask := func(q executor.EventQuery) executor.Events {
		news, err := source.Events(t.ctx, q)
		t.check(err)
		return news
	}
	q := executor.EventQuery{Ticket: d.Ticket, Wait: longWait}
	if news := ask(q); news != (executor.Events{}) {
		t.errorf("before the dispatch, the events are %+v", news)
	}
	t.start(d)
	const wantLogs = "started\n"
	wantProgress := contracts.Progress{Done: 1, Total: 2, Message: "half"}
	for reader := range 2 {
		logs, progress := "", contracts.Progress{}
		for q.LogBytes, q.Updates = 0, 0; logs != wantLogs || progress != wantProgress; {
			news := ask(q)
			if !news.Held || (news.Logs == "" && news.Progress == nil) {
				t.fatalf("reader %d has %q and %+v, and then got %+v", reader, logs, progress, news)
			}
			if news.Progress != nil {
				progress = *news.Progress
			}
			logs += news.Logs
			q.LogBytes, q.Updates = len(logs), news.Updates
		}
	}
	q.Wait = 1
	if news := ask(q); news != (executor.Events{Updates: q.Updates, Held: true}) {
		t.errorf("with nothing new, the events are %+v", news)
	}
	report := t.cancel(executor.Query{Ticket: d.Ticket, Wait: longWait}, contracts.OutcomeCancelled)
	q.Wait = longWait
	if news := ask(q); news.Held || !strings.HasPrefix(report.Result.Logs, wantLogs) {
		t.errorf("after the end, the events are %+v, and the logs %q", news, report.Result.Logs)
	}
}
