package autorepair

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	rules "github.com/qilbee-tools/platform/qilbee/development"
	"github.com/qilbee-tools/platform/qilbee/service/development"
	"github.com/qilbee-tools/platform/qilbee/service/developmentlist"
	"github.com/qilbee-tools/platform/qilbee/service/failures"
	"github.com/qilbee-tools/platform/storage"
	"github.com/qilbee-tools/platform/storage/lease"
)

const (
	// ledgers has a row for each tool, and one under sharedLedger for the tools that follow their scope's policy.
	ledgers      storage.Table[ledger] = "auto_repair_budget"
	sharedLedger                       = contracts.AllScopes

	// A repair waits for its group to gather enoughInputs, within these bounds.
	shortestGathering, longestGathering = time.Second, 10 * time.Second
	enoughInputs                        = 3
)

// ledger has the repairs of one budget run one at a time, so that each knows what the others have left it.
type ledger struct {
	// Used leaves out Latest, which is counted when the next one starts.
	Used   rules.DailyUse `json:"used"`
	Latest string         `json:"latest"`
}

// start opens the development in the commit that moves the job on, so no crash or rival can open a second.
func (s Service) start(ctx context.Context, in contracts.Namespace, job *lease.Lease[repair]) error {
	waiting := job.Row.Value
	daily, err := s.checkWanted(ctx, in, waiting)
	if err != nil {
		return err
	}
	group, err := failures.Find(ctx, s.Gate.Store, in, waiting.Tool, waiting.Group)
	if err != nil {
		return err
	}
	names := []string{waiting.Tool}
	if daily.shared {
		names = append(names, sharedLedger)
	}
	err = job.Advance(ctx, func(tx *storage.Tx) (repair, error) {
		if len(group.Samples) < enoughInputs && tx.Now.Sub(waiting.Since) < longestGathering {
			return waiting, errWait
		}
		request := development.Repair{ID: newID(), In: in, Group: group, Budget: contracts.DefaultBudget()}
		for _, name := range names {
			if err := s.charge(ctx, tx, name, daily.RepairBudget, &request); err != nil {
				return waiting, err
			}
		}
		started := waiting
		started.Since, started.Development, started.Request = tx.Now, request.ID, newID()
		return started, s.Developments.StageRepair(ctx, tx, request)
	})
	if err != nil {
		return err
	}
	return errWait
}

// charge stages a request as a ledger's latest, and cuts its budget to what is left of the day's.
func (s Service) charge(
	ctx context.Context, tx *storage.Tx, name string, daily contracts.RepairBudget, request *development.Repair,
) error {
	row, err := ledgers.SalvageOne(ctx, s.Gate.Store, request.In, name)
	if err != nil {
		return err
	}
	used := row.Value.Used.On(tx.Now)
	if row.Value.Latest != "" {
		latest, err := developmentlist.Developments.SalvageOne(ctx, s.Gate.Store, request.In, row.Value.Latest)
		if err != nil {
			return err
		}
		if latest.Value.ID != "" && !latest.Value.State.Final() {
			return errWait
		}
		used = used.Add(latest.Value)
	}
	budget, enough := used.Allow(request.Budget, daily)
	if !enough {
		return errWait
	}
	request.Budget, row.Value = budget, ledger{Used: used, Latest: request.ID}
	row.Put(tx)
	return nil
}

// newID is random, since a caller could take one that it can foresee.
func newID() string { return "repair-" + strings.ToLower(rand.Text()[:16]) }
