package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/executor/mask"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// family is the calls that an operation has asked for. It needs no journal,
// since an operation does not outlive this process.
type family struct {
	mu       sync.Mutex
	requests []*childRequest
	told     contracts.Family
	// asked, unless nil, is closed at the next request.
	asked chan struct{}
}

type childRequest struct {
	contracts.ChildRequest
	// answer is nil once it has been used.
	answer chan contracts.ChildAnswer
	// makeRoom waits until the asker can take an answer of this size.
	makeRoom func(bytes int) error
}

// caller is how a dispatch's tool calls a child.
func (f *family) caller(
	d executor.Dispatch,
	secrets mask.Secrets,
) func(context.Context, string, json.RawMessage) (contracts.ChildAnswer, error) {
	return func(ctx context.Context, tool string, input json.RawMessage) (contracts.ChildAnswer, error) {
		if !slices.ContainsFunc(d.Artifact.Components, func(c contracts.Component) bool { return c.Tool == tool }) {
			return contracts.RefusedChild(
				contracts.NotFound,
				"it is not declared: add it to calls = [...] under [tool.qilbee] in the inline metadata",
			), nil
		}
		if err := contracts.CheckSize("its input", len(input), contracts.MaxPayloadBytes); err != nil {
			return contracts.RefusedChild(contracts.LimitExceeded, err.Error()), nil //nolint:nilerr // the tool is told
		}
		if err := strictjson.Check("its input", input); err != nil {
			return contracts.RefusedChild(contracts.InvalidInput, err.Error()), nil //nolint:nilerr // the tool is told
		}
		// It would be stored as the child's input, and the child was not granted it.
		if name, found := secrets.Within(input); found {
			return contracts.RefusedChild(
				contracts.InvalidInput,
				"its input holds the secret "+name+": grant that to the child instead",
			), nil
		}
		select {
		case answer := <-f.ask(ctx, tool, input):
			return answer, nil
		case <-ctx.Done():
			return contracts.ChildAnswer{}, ctx.Err()
		}
	}
}

func (f *family) ask(ctx context.Context, tool string, input json.RawMessage) <-chan contracts.ChildAnswer {
	f.mu.Lock()
	defer f.mu.Unlock()
	answer := make(chan contracts.ChildAnswer, 1)
	if len(f.requests) == contracts.MaxChildren {
		answer <- contracts.RefusedChild(contracts.LimitExceeded, fmt.Sprintf("a call may have at most %d calls below it: give each child more to do", contracts.MaxChildren))
		return answer
	}
	f.requests = append(f.requests, &childRequest{
		ChildRequest: contracts.ChildRequest{Number: len(f.requests) + 1, Tool: tool, Input: input},
		answer:       answer, makeRoom: func(bytes int) error { return transfer.Resize(ctx, bytes) },
	})
	if f.asked != nil {
		close(f.asked)
		f.asked = nil
	}
	return answer
}

// answer leaves the request waiting if it fails, so the platform answers it again.
func (f *family) answer(a executor.Answer) error {
	request := f.waiting(a.Number)
	if request == nil {
		return nil
	}
	if err := request.makeRoom(len(a.Output)); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if request.answer != nil {
		request.answer <- a.ChildAnswer
		request.answer, request.Input = nil, nil
		f.told.Note(a.ChildAnswer)
	}
	return nil
}

func (f *family) waiting(number int) *childRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	if number < 1 || number > len(f.requests) || f.requests[number-1].answer == nil {
		return nil
	}
	return f.requests[number-1]
}

// beyond returns a channel that is closed once there are more requests than seen, or at the next.
func (f *family) beyond(seen int) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.requests) > seen {
		already := make(chan struct{})
		close(already)
		return already
	}
	if f.asked == nil {
		f.asked = make(chan struct{})
	}
	return f.asked
}

// describe says what is open, and which request follows those seen.
func (f *family) describe(seen int) (described contracts.Family, next *contracts.ChildRequest) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, request := range f.requests {
		if request.answer == nil {
			continue
		}
		if described.Waiting = append(described.Waiting, request.Number); request.Number == seen+1 {
			next = new(request.ChildRequest)
		}
	}
	return described, next
}

func (f *family) answered() contracts.Family {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.told
}

// Answer implements executor.Executor.
func (w *Worker) Answer(_ context.Context, answer executor.Answer) error {
	if op := w.find(answer.Ticket); op != nil {
		return op.family.answer(answer)
	}
	return nil
}
