package canary

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/access"
	"github.com/qilbee-tools/platform/qilbee/canary"
	"github.com/qilbee-tools/platform/qilbee/service/pins"
	"github.com/qilbee-tools/platform/qilbee/service/release"
	"github.com/qilbee-tools/platform/qilbee/service/toolstore"
)

// Start makes the candidate of an accepted decision a tool's canary, once for this ID. It meets every condition of
// publishing, so while its replay is running the refusal is contracts.StillOpen. If the same canary is running
// already, that one is returned.
func (s Service) Start(
	ctx context.Context, caller contracts.Principal, scope, name, id string, request contracts.CanaryRequest,
) (none contracts.CanaryStatus, err error) {
	permit, err := s.Gate.InScope(ctx, caller, scope, "canary.start", contracts.CanPublish)
	if err != nil {
		return none, err
	}
	if err := contracts.CheckID(id); err != nil {
		return none, err
	}
	if err := canary.CheckPercent(request.Percent); err != nil {
		return none, err
	}
	request.AllowBreaking = false
	start := &starting{Service: s, permit: permit, id: id, request: request}
	tool, err := s.catalog().Tool(ctx, permit.In, name)
	if err != nil {
		return none, err
	}
	// This comes before the replay too, which takes time and may spend a budget.
	if err := start.check(ctx, tool.Value); err != nil || start.status.ID != "" {
		return start.status, err
	}
	published, err := s.Releases.IfPublishable(ctx, permit, name, request.PublishRequest, start.stage)
	switch {
	case errors.Is(err, contracts.BreakingChange):
		breaks, _, _ := strings.Cut(err.Error(), ". To publish it anyway")
		return none, contracts.BreakingChange.Errorf(
			"%s. A canary may not: its callers cannot tell which they get",
			breaks,
		)
	case err != nil:
		return none, err
	}
	// What was staged is lost if a publish of the same decision won the race, so the answer is read back.
	row, err := toolstore.Canaries.Get(ctx, s.Gate.Store, permit.In, toolstore.CanaryID(name, start.status.ID))
	switch {
	case err != nil:
		return none, contracts.OutcomeUnknown.Retryf("the canary may have started: repeat the request")
	case !row.Exists():
		return none, alreadyServes(published)
	}
	row.Value.Replay = published.Replay
	return row.Value, nil
}

// starting is one request to start a canary.
type starting struct {
	Service
	permit  access.Permit
	id      string
	request contracts.CanaryRequest

	// status is the canary that was found or staged.
	status contracts.CanaryStatus
}

// check refuses a tool that cannot have the canary, and answers a request that has been carried out already.
func (s *starting) check(ctx context.Context, tool contracts.Tool) error {
	s.status = contracts.CanaryStatus{}
	earlier, err := toolstore.Canaries.Get(ctx, s.Gate.Store, s.permit.In, toolstore.CanaryID(tool.Name, s.id))
	switch {
	case err != nil:
		return err
	case earlier.Exists() && (!s.asksFor(earlier.Value.Canary) || earlier.Value.StartedBy != s.permit.Caller.Subject):
		return contracts.IdempotencyConflict.Errorf("ID %q was already used for another request", s.id)
	case earlier.Exists():
		s.status = earlier.Value
		return nil
	case tool.Canary != nil && s.asksFor(*tool.Canary):
		running, err := s.catalog().RunningCanary(ctx, s.permit.In, tool)
		s.status = running.Value
		return err
	}
	return canary.CheckStart(tool)
}

func (s *starting) asksFor(c contracts.Canary) bool {
	return c.Decision == s.request.Decision && c.Percent == s.request.Percent
}

// stage is given the tool that publishing would make, and takes from it only the release.
func (s *starting) stage(ctx context.Context, c release.Change, published contracts.Tool) (err error) {
	tool, entry := c.Tool, *published.Release
	if err := s.check(ctx, tool.Value); err != nil || s.status.ID != "" {
		return err
	}
	if err := s.checkArms(ctx, c, entry); err != nil {
		return err
	}
	tool.Value.Canary = &contracts.Canary{
		ID: s.id, Artifact: entry.Artifact, Decision: entry.Decision, Percent: s.request.Percent,
		StartedBy: s.permit.Caller.Subject, StartedAt: c.Tx.Now,
	}
	s.permit.Audit(c.Tx, entry.Tool, map[string]string{
		"canary": s.id, "artifact": string(entry.Artifact), "decision": entry.Decision,
		"percent": strconv.Itoa(s.request.Percent), "replay": c.Detail["replay"],
	})
	s.status, err = s.catalog().StageCanaryStart(ctx, c.Tx, s.permit.In, tool)
	return err
}

// checkArms wants two different revisions, both of which can run for as long as the canary does.
func (s *starting) checkArms(ctx context.Context, c release.Change, candidate contracts.Release) error {
	in, current := s.permit.In, *c.Tool.Value.Release
	if candidate.Artifact == current.Artifact {
		return alreadyServes(current)
	}
	checkPins := pins.Tree{Catalog: s.catalog(), In: in}.Check(ctx, c.Tx)
	if err := checkPins(c.Tool.Value, current.Artifact); err != nil {
		return contracts.Wrap(err, "a canary runs beside a usable release")
	}
	outdated, err := s.Releases.Moves.IsOutdated(ctx, c.Tx, in, candidate)
	if err == nil && outdated {
		return contracts.DecisionStale.Errorf(
			"the candidate is of a retired profile, and only releases are moved: ship it again",
		)
	}
	return err
}

func alreadyServes(current contracts.Release) error {
	return contracts.AlreadyPublished.Errorf(
		"that revision is release %d of %s already, and needs no canary", current.Number, current.Tool,
	)
}
