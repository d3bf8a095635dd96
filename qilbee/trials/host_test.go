package trials_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/learning"
)

const pairs = 2

var (
	task     = json.RawMessage(`{"goal":"commit"}`)
	budget   = learning.Budget{ToolCalls: 8, ElapsedMS: 30_000, InputTokens: 100, OutputTokens: 100}
	workflow = learning.Pin{ContentDigest: named("workflow"), ArtifactRef: "kip:artifact:" + string(named("workflow"))}
	source   = learning.SourcePin{ID: "source", Digest: named("source")}
	errAway  = errors.New("the host is away")
)

func named(name string) digest.Digest { return digest.Bytes([]byte(name)) }

// host plays all three roles. Its model is a fixture: it commits, and prepares first if it is given a procedure.
type host struct {
	now func() time.Time
	// before, if set, runs ahead of each callback, and may fail it.
	before func(ctx context.Context, route string) error

	mu           sync.Mutex
	identity     learning.Identity
	registration learning.Registration
	world        learning.Requirement
	journals     map[string]*learning.Journal
	resets       []string
	cancels      []string
	questions    []learning.Question
	// unaccounted loses the tokens of new attempts, withheld keeps journals from the runtime, and heedless ignores the procedure.
	unaccounted, withheld, heedless bool
	offers                          []learning.Enrollment
	reviewer                        func(contracts.LearningReview) *learning.Enrollment
}

// enter locks the host for a callback that is let through.
func (h *host) enter(ctx context.Context, route string) (leave func(), err error) {
	if h.before != nil {
		err = h.before(ctx, route)
	}
	h.mu.Lock()
	return h.mu.Unlock, err
}

func (h *host) Preflight(ctx context.Context) (learning.Capabilities, error) {
	leave, err := h.enter(ctx, "preflight")
	defer leave()
	return learning.Capabilities{
		Format:              learning.Format,
		Identity:            h.identity,
		CalibrationDigest:   h.registration.CalibrationDigest,
		ResetIsolated:       true,
		RequestIdempotency:  true,
		AuthoritativeStatus: true,
		FenceAndDeadline:    true,
		Cancellation:        true,
		CompleteJournal:     true,
	}, err
}

func (h *host) Reset(ctx context.Context, header learning.Header) (learning.Reset, error) {
	leave, err := h.enter(ctx, "reset")
	defer leave()
	if h.resets = append(h.resets, header.DispatchID); err != nil {
		return learning.Reset{}, err
	}
	start := learning.State{Requirement: h.world}
	journal := &learning.Journal{
		Format:       learning.Format,
		DispatchID:   header.DispatchID,
		AttemptRef:   header.AttemptRef,
		FencingToken: header.FencingToken,
		Identity:     h.identity,
		Case:         header.Case,
		InitialState: start,
		StartedAtMS:  learning.Milliseconds(h.now()),
	}
	if h.journals[header.DispatchID] = journal; !h.unaccounted {
		journal.AccountingComplete, journal.InputTokens, journal.OutputTokens = true, new(uint64(1)), new(uint64(1))
	}
	return learning.Reset{
		RequestDigest:      must(learning.Digest(header)),
		Identity:           h.identity,
		InitialStateDigest: must(learning.Digest(start)),
		Task:               task,
	}, nil
}

func (h *host) Decide(ctx context.Context, question learning.Question) (learning.Choice, error) {
	leave, err := h.enter(ctx, "decide")
	defer leave()
	if h.questions = append(h.questions, question); question.Procedure != nil && question.Step == 0 && !h.heedless {
		return learning.Choice{Action: new(learning.Prepare)}, err
	}
	return learning.Choice{Action: new(learning.Commit)}, err
}

func (h *host) Act(ctx context.Context, action learning.Action, call learning.ToolCall) (learning.ToolReply, error) {
	leave, err := h.enter(ctx, "act")
	defer leave()
	if err == nil {
		perform(h.journals[call.Request.DispatchID], action)
	}
	return learning.ToolReply{Public: json.RawMessage(`{}`), Terminal: action == learning.Commit}, err
}

func perform(journal *learning.Journal, action learning.Action) {
	world := journal.InitialState
	if len(journal.Events) > 0 {
		world = journal.Events[len(journal.Events)-1].After
	}
	next, succeeded := world.After(action)
	journal.Events = append(slices.Clip(journal.Events), learning.Event{
		Sequence:  uint64(len(journal.Events)),
		Action:    action,
		Before:    world,
		After:     next,
		Succeeded: succeeded,
	})
}

func (h *host) seal(header learning.Header) {
	if journal := h.journals[header.DispatchID]; journal != nil && !journal.Finished {
		journal.Finished, journal.FinishedAtMS = true, new(learning.Milliseconds(h.now()))
	}
}

func (h *host) Finish(ctx context.Context, sealing learning.Sealing) error {
	leave, err := h.enter(ctx, "finish")
	defer leave()
	h.seal(sealing.Request)
	return err
}

func (h *host) Cancel(ctx context.Context, header learning.Header) error {
	leave, err := h.enter(ctx, "cancel")
	defer leave()
	h.cancels = append(h.cancels, header.DispatchID)
	h.seal(header)
	return err
}

func (h *host) Status(ctx context.Context, header learning.Header) (learning.Status, error) {
	leave, err := h.enter(ctx, "status")
	defer leave()
	status := learning.Status{RequestDigest: must(learning.Digest(header)), State: learning.NotStarted}
	if journal := h.journals[header.DispatchID]; journal != nil {
		status.State = map[bool]learning.HostState{false: learning.Running, true: learning.Finished}[journal.Finished]
	}
	return status, err
}

func (h *host) Identity(ctx context.Context) (learning.ObserverControl, error) {
	leave, err := h.enter(ctx, "identity")
	defer leave()
	return h.registration.Observer, err
}

func (h *host) Journal(ctx context.Context, header learning.Header) (*learning.Journal, error) {
	leave, err := h.enter(ctx, "journal")
	defer leave()
	if journal := h.journals[header.DispatchID]; journal != nil && !h.withheld {
		return new(*journal), err
	}
	return nil, err
}

func (h *host) Enrollment(ctx context.Context, request learning.EnrollmentRequest) (*learning.Enrollment, error) {
	leave, err := h.enter(ctx, "enrollment")
	defer leave()
	if request.Review != nil && h.reviewer != nil {
		return h.reviewer(*request.Review), err
	}
	next := 1 + slices.IndexFunc(
		h.offers,
		func(e learning.Enrollment) bool { return request.After != nil && e.Origin.EventKey == *request.After },
	)
	if request.Review != nil || next == len(h.offers) {
		return nil, err
	}
	return &h.offers[next], err
}

// cohort is a plan in the world as it is now. Its cutoff is an hour off, and its review a day.
func (h *host) cohort(id string, candidate digest.Digest) learning.Enrollment {
	r, me := h.registration, h.identity
	cases := map[string]learning.Case{}
	for i := range pairs {
		cases[fmt.Sprint("pair-", i)] = learning.Case{
			TaskDigest:         must(learning.Digest(task)),
			InitialStateDigest: must(learning.Digest(learning.State{Requirement: h.world})),
			Seed:               fmt.Sprint("seed-", id, i),
		}
	}
	in := func(d time.Duration) string { return h.now().Add(d).UTC().Format(learning.TimeLayout) }
	return learning.Enrollment{
		JobID:            id,
		BasisProposition: "preparing helps",
		Origin:           contracts.LearningOrigin{SourceID: source.ID, SourceDigest: source.Digest, EventKey: id},
		Plan: learning.Plan{
			TaskFamily:        r.TaskFamily,
			CandidateRevision: candidate,
			EnvironmentDigest: me.EnvironmentDigest,
			BaseMemoryDigest:  me.BaseMemoryDigest,
			ModelDigest:       me.ModelDigest,
			BudgetDigest:      me.BudgetDigest,
			ToolVersions:      me.ToolVersions,
			ObservationWindow: "first attempt",
			Pairs:             cases,
			Alpha:             r.Alpha,
			MinimumEffect:     r.MinimumEffect,
			Execution: learning.Execution{
				Workflow:           workflow,
				Budget:             budget,
				Cutoff:             in(time.Hour),
				ReviewDueAt:        in(24 * time.Hour),
				MaximumFailureRate: r.MaximumFailureRate,
			},
		},
	}
}
