package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
	"github.com/qilbee-tools/platform/internal/transfer"
)

// children is the calls that an operation has asked for. It needs no journal,
// since an operation does not outlive this process.
type children struct {
	mu       sync.Mutex
	requests []*childRequest
	// answers sums up those that have been answered.
	answers contracts.Family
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

// call is executor.Call.Child, for a request that has passed checkChild.
func (c *children) call(ctx context.Context, tool string, input json.RawMessage) (contracts.ChildAnswer, error) {
	select {
	case answer := <-c.ask(ctx, tool, input):
		return answer, nil
	case <-ctx.Done():
		return contracts.ChildAnswer{}, ctx.Err()
	}
}

// checkChild says why a tool may not make a request, and with which code it is told.
func checkChild(parent contracts.Manifest, files *callFiles, r contracts.ChildRequest) (contracts.Code, error) {
	if !slices.ContainsFunc(parent.Components, func(c contracts.Component) bool { return c.Tool == r.Tool }) {
		const advice = "add it to calls = [...] under [tool.qilbee] in the inline metadata"
		return contracts.NotFound, errors.New("it is not declared: " + advice)
	}
	if err := contracts.CheckSize("its input", len(r.Input), contracts.MaxPayloadBytes); err != nil {
		return contracts.LimitExceeded, err
	}
	if err := strictjson.Check("its input", r.Input); err != nil {
		return contracts.InvalidInput, err
	}
	// It would be stored as the child's input, and the child was not granted it.
	if name, found := files.secrets.Within(r.Input); found {
		const format = "its input holds the secret %s: grant that to the child instead"
		return contracts.InvalidInput, fmt.Errorf(format, name)
	}
	// The limit on their size is the child's, which the platform knows.
	_, err := files.check("its input", r.Input, contracts.MaxFileBytes)
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		return refusal.Code, err
	}
	return "", err
}

// refuse answers a request that the platform never sees, and leaves its code in the evidence.
func (c *children) refuse(code contracts.Code, why error) contracts.ChildAnswer {
	// An evaluation takes any other code for the platform's doing, and these refusals are all the tool's.
	noted := contracts.InvalidInput
	if code == contracts.NotFound || code == contracts.LimitExceeded {
		noted = code
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answers.Note(contracts.RefusedChild(noted, ""))
	return contracts.RefusedChild(code, why.Error())
}

func (c *children) ask(ctx context.Context, tool string, input json.RawMessage) <-chan contracts.ChildAnswer {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := make(chan contracts.ChildAnswer, 1)
	if len(c.requests) == contracts.MaxChildren {
		const format = "a call may have at most %d calls below it: give each child more to do"
		answer <- contracts.RefusedChild(contracts.LimitExceeded, fmt.Sprintf(format, contracts.MaxChildren))
		return answer
	}
	c.requests = append(c.requests, &childRequest{
		ChildRequest: contracts.ChildRequest{Number: len(c.requests) + 1, Tool: tool, Input: input},
		answer:       answer, makeRoom: func(bytes int) error { return transfer.Resize(ctx, bytes) },
	})
	if c.asked != nil {
		close(c.asked)
		c.asked = nil
	}
	return answer
}

// answer leaves the request waiting if it fails, so the platform answers it again.
func (c *children) answer(a executor.Answer) error {
	request := c.waiting(a.Number)
	if request == nil {
		return nil
	}
	if err := request.makeRoom(len(a.Output)); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if request.answer != nil {
		request.answer <- a.ChildAnswer
		request.answer, request.Input = nil, nil
		c.answers.Note(a.ChildAnswer)
	}
	return nil
}

func (c *children) waiting(number int) *childRequest {
	c.mu.Lock()
	defer c.mu.Unlock()
	if number < 1 || number > len(c.requests) || c.requests[number-1].answer == nil {
		return nil
	}
	return c.requests[number-1]
}

// beyond returns a channel that is closed once there are more requests than seen, or at the next.
func (c *children) beyond(seen int) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.requests) > seen {
		already := make(chan struct{})
		close(already)
		return already
	}
	if c.asked == nil {
		c.asked = make(chan struct{})
	}
	return c.asked
}

// describe says what is open, and which request follows those seen.
func (c *children) describe(seen int) (described contracts.Family, next *contracts.ChildRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, request := range c.requests {
		if request.answer == nil {
			continue
		}
		described.Waiting = append(described.Waiting, request.Number)
		if request.Number == seen+1 {
			next = new(request.ChildRequest)
		}
	}
	return described, next
}

func (c *children) answered() contracts.Family {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answers
}

// Answer implements executor.Executor.
func (w *Worker) Answer(_ context.Context, answer executor.Answer) error {
	if op := w.find(answer.Ticket); op != nil {
		return op.children.answer(answer)
	}
	return nil
}
