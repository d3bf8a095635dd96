package scripted

import (
	"context"
	"slices"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/strictjson"
	"github.com/qilbee-tools/platform/executor"
)

// Step is one call of a child.
type Step struct {
	Tool  string `json:"tool"`
	Input Input  `json:"input"`
	// Held keeps the parent from asking for it until Resume.
	Held bool `json:"held,omitzero"`
}

// Answer implements executor.Executor.
func (e *Executor) Answer(_ context.Context, a executor.Answer) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if op := e.operations[a.Ticket.Operation]; op != nil && op.running() && a.Number == op.asked &&
		a.Number == len(op.answers)+1 {
		op.answers = append(op.answers, a.ChildAnswer)
		op.advance(false)
	}
	return nil
}

// Answers returns what the call with a tag has been told of its children.
func (e *Executor) Answers(tag string) []contracts.ChildAnswer {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, op := range e.operations {
		if op.input.Tag == tag {
			return slices.Clone(op.answers)
		}
	}
	return nil
}

// Resume lets the call with a tag ask for a held child.
func (e *Executor) Resume(tag string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, op := range e.operations {
		if op.input.Tag == tag && op.asked == len(op.answers) {
			op.advance(true)
		}
	}
}

// advance asks for the next child, or with none left, acts.
func (op *operation) advance(resumed bool) {
	switch {
	case op.asked == len(op.input.Children):
		op.perform(op.then)
	case resumed || !op.input.Children[op.asked].Held:
		op.asked++
		op.notify()
	}
}

func (op *operation) family(seen int) (family contracts.Family, request *contracts.ChildRequest) {
	for _, answer := range op.answers {
		family.Note(answer)
	}
	if !op.running() || op.asked == len(op.answers) {
		return family, nil
	}
	family.Waiting = []int{op.asked}
	if op.asked == seen+1 {
		step := op.input.Children[seen]
		input, _ := strictjson.Marshal(step.Input) // it has just been decoded
		request = &contracts.ChildRequest{Number: op.asked, Tool: step.Tool, Input: input}
	}
	return family, request
}
