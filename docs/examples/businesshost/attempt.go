package main

import (
	"cmp"
	"errors"

	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

// fenceFile holds the highest fencing token that the host has seen.
const fenceFile = "fence.json"

// attempt is one isolated world. An action and its event are saved in one write, so the journal is complete.
type attempt struct {
	// Request is the header's digest. It is empty if the attempt is unheard of.
	Request digest.Digest   `json:"request"`
	Header  learning.Header `json:"header"`
	// Journal is nil unless the attempt was reset or cancelled.
	Journal *learning.Journal    `json:"journal"`
	World   learning.State       `json:"world"`
	Replies []learning.ToolReply `json:"replies"`
}

func newAttempt(request digest.Digest, header learning.Header, world learning.State, startedMS uint64) attempt {
	return attempt{Request: request, Header: header, World: world, Journal: &learning.Journal{
		Format:             learning.Format,
		DispatchID:         header.DispatchID,
		AttemptRef:         header.AttemptRef,
		FencingToken:       header.FencingToken,
		Identity:           executorIdentity,
		Case:               header.Case,
		InitialState:       world,
		StartedAtMS:        startedMS,
		AccountingComplete: true,
		InputTokens:        new(uint64),
		OutputTokens:       new(uint64),
	}}
}

func attemptFile(dispatchID string) string {
	return "attempts/" + digest.Bytes([]byte(dispatchID)).Hex() + ".json"
}

func (h *host) saveAttempt(a attempt) error { return h.save(attemptFile(a.Header.DispatchID), a) }

// attemptByID seals an attempt that has outlived its deadline, so that a runtime which vanishes leaves nothing running.
func (h *host) attemptByID(dispatchID string) (a attempt, err error) {
	err = h.load(attemptFile(dispatchID), &a)
	if err == nil && h.nowMS() >= a.Header.DeadlineMS && a.seal(a.Header.DeadlineMS) {
		err = h.saveAttempt(a)
	}
	return a, err
}

func (h *host) attempt(header learning.Header) (attempt, error) {
	a, err := h.attemptByID(header.DispatchID)
	if err == nil && a.Request != "" && !learning.Digests(header, a.Request) {
		err = errors.New("the header is not the one that this attempt began with")
	}
	return a, err
}

// seal reports whether the journal was open. The first time of sealing stands.
func (a attempt) seal(atMS uint64) bool {
	if a.Journal == nil || a.Journal.Finished {
		return false
	}
	a.Journal.Finished, a.Journal.FinishedAtMS = true, &atMS
	return true
}

// checkOpen refuses more work on an attempt.
func (h *host) checkOpen(a attempt) error {
	var fence uint64
	switch err := h.load(fenceFile, &fence); {
	case err != nil:
		return err
	case a.Journal == nil || a.Journal.Finished:
		return errors.New("the attempt never started, is sealed, or is past its deadline")
	case a.Header.FencingToken < fence:
		return errors.New("a later pass has fenced the attempt off")
	case *a.Journal.InputTokens > a.Header.Budget.InputTokens || *a.Journal.OutputTokens > a.Header.Budget.OutputTokens:
		return errors.New("the attempt is over its budget of tokens")
	}
	return nil
}

// raiseFence refuses a token from an earlier pass than one that has already been here.
func (h *host) raiseFence(token uint64) error {
	var fence uint64
	if err := h.load(fenceFile, &fence); err != nil || token < max(fence, 1) {
		return cmp.Or(err, errors.New("the fencing token is stale; a new registration needs a new data folder"))
	}
	return h.save(fenceFile, token)
}

func (h *host) nowMS() uint64 { return learning.Milliseconds(h.now()) }
