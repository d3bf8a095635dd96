package development

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/decision"
	"github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/service/briefing"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/qilbee/service/meter"
	"github.com/qilbee-tools/platform/storage"
)

const requests storage.Table[access.Answered[struct{}]] = "development_request"

// Develop records a request under the caller's ID, for a worker to claim. A repeat returns the same development.
func (s *Service) Develop(
	ctx context.Context, caller contracts.Principal, scope, id string, request contracts.DevelopmentRequest,
) (contracts.Development, error) {
	permit, err := s.gate.InScope(ctx, caller, scope, "development.request", contracts.CanDevelop)
	if err != nil {
		return contracts.Development{}, err
	}
	if err := checkRequest(request); err != nil {
		return contracts.Development{}, err
	}
	repeatable := request
	repeatable.Ship = false // so that a repeat may add it
	err = storage.Transact(ctx, s.store, func(tx *storage.Tx) error {
		asked, err := s.recall(ctx, permit, id, repeatable)
		if err != nil || asked.Exists() {
			return err
		}
		asked.Put(tx)
		return s.open(ctx, tx, id, briefing.Request{Permit: permit, DevelopmentRequest: request})
	})
	if err != nil {
		return contracts.Development{}, err
	}
	return s.read(ctx, permit.In, id)
}

// recall lets a repeat leave out parts of a budget that the first request gave in full, so that it
// is still a repeat after a client's defaults have changed.
func (s *Service) recall(
	ctx context.Context, permit access.Permit, id string, request contracts.DevelopmentRequest,
) (storage.Row[access.Answered[struct{}]], error) {
	asked, err := access.FindAnswer(ctx, s.store, requests, permit, id, request)
	if !errors.Is(err, contracts.IdempotencyConflict) {
		return asked, err
	}
	first, err := developments.Find(ctx, s.store, permit.In, id)
	if err != nil {
		return asked, err
	}
	request.Budget = request.Budget.Or(first.Value.Budget)
	return access.FindAnswer(ctx, s.store, requests, permit, id, request)
}

func checkRequest(r contracts.DevelopmentRequest) error {
	if err := decision.CheckSize(r.Cases); err != nil {
		return err
	}
	switch {
	case strings.TrimSpace(r.Objective) == "" && r.From == "":
		return contracts.InvalidRequest.Errorf("give an objective, or the ID of a call to repair")
	case r.Expected != nil && r.From == "":
		return contracts.InvalidRequest.Errorf("an expected answer goes with a call to repair")
	case (r.HTTP != nil || !r.Now.IsZero()) && r.From == "":
		return contracts.InvalidRequest.Errorf(`"http" and "now" go with a call to repair, or else in a case`)
	case decision.HasHidden(r.Cases):
		return contracts.InvalidCases.Errorf("a model must not see a hidden case: give those to the evaluation instead")
	}
	return cmp.Or(
		contracts.CheckName("tool", r.Tool),
		contracts.CheckSize("the objective", len(r.Objective), contracts.MaxTextBytes),
	)
}

// open stages a new development, with its brief.
func (s *Service) open(ctx context.Context, tx *storage.Tx, id string, request briefing.Request) error {
	permit := request.Permit
	done, err := s.registry.Quota.Admit(ctx, permit.In.Tenant)
	if err != nil {
		return err
	}
	defer done()
	d, brief, err := s.briefing.Write(ctx, tx, request)
	if err != nil {
		return err
	}
	d.ID = id
	if d, err = development.Open(d, tx.Now); err != nil {
		return err
	}
	developmentlist.Add(tx, d, tx.Now)
	meter.Put(tx, briefs.New(d.Namespace, id, brief))
	permit.Audit(tx, d.Tool, map[string]string{"development": id, "tokens": strconv.FormatInt(d.Budget.Tokens, 10)})
	if err := access.NoteScope(ctx, s.store, tx, d.Namespace); err != nil {
		return err
	}
	if err := s.enqueue(ctx, tx, d, true); err != nil {
		return err
	}
	added := brief.Cases[len(brief.Cases)-brief.Added:]
	return s.registry.Files.In(d.Namespace).HoldCases(ctx, permit.Caller.Grant, added)
}
