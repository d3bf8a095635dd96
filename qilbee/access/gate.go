// Package access says who a caller is and what they may do. Every service asks
// its Gate first, so the rules hold for every interface.
package access

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/internal/memo"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/storage"
)

// Gate authorises acts, and audits those that it refuses.
type Gate struct {
	Store storage.Store
	Log   *slog.Logger

	refusals *refusalCounts
	tokens   *memo.Cache[digest.Digest, knownToken]
	active   *memo.Cache[string, *activeLease]
}

// NewGate returns a gate. Its copies share one count of refusals, and what it remembers of tokens and tenants.
func NewGate(store storage.Store, log *slog.Logger) Gate {
	return Gate{
		Store: store, Log: log, refusals: &refusalCounts{counts: map[[3]string]int{}},
		tokens: new(memo.Cache[digest.Digest, knownToken]), active: new(memo.Cache[string, *activeLease]),
	}
}

// refusalsPerMinute is how many of one key's refusals a server audits. With no
// bound, a revoked key could fill the disk with rows that cannot be deleted.
const refusalsPerMinute = 100

type refusalCounts struct {
	mu     sync.Mutex
	since  time.Time
	counts map[[3]string]int
}

// next counts a refusal, and returns how many the caller has had this minute.
func (r *refusalCounts) next(caller contracts.Principal) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.since) > time.Minute {
		r.since = time.Now()
		clear(r.counts)
	}
	who := [3]string{caller.Tenant, caller.Subject, caller.Key}
	r.counts[who]++
	return r.counts[who]
}

// Permit is the authorisation for one action.
type Permit struct {
	// In is where the act may take place.
	In     contracts.Namespace
	Caller contracts.Principal
	Action string
}

// InScope admits a caller who has one of the capabilities, in a scope of their tenant.
func (g Gate) InScope(
	ctx context.Context, caller contracts.Principal, scope, action string, anyOf ...contracts.Capability,
) (Permit, error) {
	if err := contracts.CheckName("scope", scope); err != nil {
		return Permit{}, err
	}
	permit := Permit{contracts.Namespace{Tenant: caller.Tenant, Scope: scope}, caller, action}
	if !caller.Reaches(scope) {
		return permit, g.Refuse(ctx, permit, "this key is not for the scope %q", scope)
	}
	return permit, g.Require(ctx, permit, anyOf...)
}

// InTenant admits a caller to an act on their tenant as a whole. A key that is
// confined to some scopes cannot do that, whatever its capabilities.
func (g Gate) InTenant(
	ctx context.Context, caller contracts.Principal, action string, anyOf ...contracts.Capability,
) (Permit, error) {
	permit := Permit{contracts.Namespace{Tenant: caller.Tenant}, caller, action}
	if err := g.Require(ctx, permit, anyOf...); err != nil {
		return permit, err
	}
	if !caller.Reaches(contracts.AllScopes) {
		return permit, g.Refuse(ctx, permit, "%s needs a key for all scopes", action)
	}
	return permit, nil
}

// AsOperator admits a caller to an act on the platform, which all tenants share.
func (g Gate) AsOperator(
	ctx context.Context, caller contracts.Principal, action string, anyOf ...contracts.Capability,
) (Permit, error) {
	permit, err := g.InTenant(ctx, caller, action, anyOf...)
	if err == nil && !caller.Operator {
		return permit, g.Refuse(ctx, permit, "%s needs a key of the operator's tenant", action)
	}
	return permit, err
}

// Require refuses a permit's holder unless they have one of the capabilities.
func (g Gate) Require(ctx context.Context, permit Permit, anyOf ...contracts.Capability) error {
	if slices.ContainsFunc(anyOf, permit.Caller.Can) {
		return nil
	}
	return g.Refuse(ctx, permit, "%s needs the %s capability, which this key lacks", permit.Action, list(anyOf, " or "))
}

// Refuse audits a refusal of authority, and returns it.
func (g Gate) Refuse(ctx context.Context, permit Permit, format string, args ...any) error {
	reason := fmt.Sprintf(format, args...)
	g.auditRefusal(ctx, permit, reason)
	return contracts.Forbidden.Errorf("%s", reason)
}

func (g Gate) auditRefusal(ctx context.Context, permit Permit, reason string) {
	detail := map[string]string{"refused": reason}
	switch count := g.refusals.next(permit.Caller); {
	case count > refusalsPerMinute:
		return
	case count == refusalsPerMinute:
		detail["unrecorded"] = "any more refusals of this key, for up to a minute"
	}
	err := storage.Transact(context.WithoutCancel(ctx), g.Store, func(tx *storage.Tx) error {
		permit.Audit(tx, "", detail)
		return nil
	})
	if err != nil {
		g.Log.ErrorContext(ctx, "audit a refusal", "action", permit.Action, "error", err)
	}
}

// Audit stages the record of the permitted act.
func (p Permit) Audit(tx *storage.Tx, target string, detail map[string]string) {
	if person := p.Caller.Person; person.Sub != "" {
		named := map[string]string{"person": person.Name, "person_sub": person.Sub}
		maps.Copy(named, detail)
		detail = named
	}
	audit.Append(tx, p.In.Tenant, contracts.AuditEntry{
		Actor: p.Caller.Subject, Key: p.Caller.Key, Action: p.Action, Scope: p.In.Scope, Target: target, Detail: detail,
	})
}

func list[T ~string](words []T, separator string) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, separator)
}
