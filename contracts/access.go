package contracts

import (
	"slices"
	"time"
)

// Capability is one thing that a key may do. None implies another.
type Capability string

// The capabilities.
const (
	CanRead          Capability = "read"
	CanDevelop       Capability = "develop"
	CanReport        Capability = "report"
	CanEvaluate      Capability = "evaluate"
	CanPublish       Capability = "publish"
	CanInvoke        Capability = "invoke"
	CanResolve       Capability = "resolve"
	CanObserve       Capability = "observe"
	CanSafety        Capability = "safety"
	CanAudit         Capability = "audit"
	CanPolicyAdmin   Capability = "policy_admin"
	CanExecutorAdmin Capability = "executor_admin"
	CanTenantAdmin   Capability = "tenant_admin"
)

// Capabilities returns every capability.
func Capabilities() []Capability {
	return []Capability{
		CanRead, CanDevelop, CanReport, CanEvaluate, CanPublish, CanInvoke, CanResolve,
		CanObserve, CanSafety, CanAudit, CanPolicyAdmin, CanExecutorAdmin, CanTenantAdmin,
	}
}

// AllScopes among a key's scopes admits it to every scope of its tenant.
const AllScopes = "*"

// Grant is the authority that a key carries.
type Grant struct {
	Subject      string       `json:"subject" doc:"The caller. Keys with one subject are one caller."`
	Scopes       []string     `json:"scopes" doc:"Scope names, or * for all."`
	Capabilities []Capability `json:"capabilities"`
	ExpiresAt    time.Time    `json:"expires_at,omitzero"`
}

// Can reports whether the grant has a capability.
func (g Grant) Can(capability Capability) bool { return slices.Contains(g.Capabilities, capability) }

// CallReaders are the capabilities that each allow reading anyone's calls.
func CallReaders() []Capability { return []Capability{CanRead, CanResolve, CanAudit} }

// ReadsCalls reports whether the grant allows reading anyone's calls.
func (g Grant) ReadsCalls() bool { return slices.ContainsFunc(CallReaders(), g.Can) }

// Reaches reports whether the grant holds in a scope.
func (g Grant) Reaches(scope string) bool {
	return slices.Contains(g.Scopes, scope) || slices.Contains(g.Scopes, AllScopes)
}

// Principal is an authenticated caller.
type Principal struct {
	Tenant   string `json:"tenant"`
	Operator bool   `json:"operator" doc:"Whether the tenant is the one that runs the platform."`
	Key      string `json:"key" doc:"ID of the key, for the audit log."`
	Person   Person `json:"person,omitzero" doc:"Set for a caller from the identity provider."`
	Grant
}

// Person says who is behind a subject that came from an identity provider.
type Person struct {
	Name string `json:"name" doc:"A verified email, or else a name that its owner may have chosen."`
	Sub  string `json:"sub" doc:"The provider's own ID."`
}

// Key is a bearer credential, without its secret.
type Key struct {
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Grant
	CreatedAt  time.Time `json:"created_at"`
	RevokedAt  time.Time `json:"revoked_at,omitzero"`
	ReplacedBy string    `json:"replaced_by,omitzero"`
}

// IssuedKey answers the request that makes a key.
type IssuedKey struct {
	Key
	Token string `json:"token,omitzero" doc:"Only in the first answer: the server keeps just a hash."`
}

// RotateRequest replaces a key with a new one that has the same grant.
type RotateRequest struct {
	ID        string `json:"id" doc:"The new key's ID."`
	OverlapMS int64  `json:"overlap_ms" doc:"How long the old key goes on working."`
}

// Tenant is an isolation boundary.
type Tenant struct {
	Name      string         `json:"name"`
	CreatedAt time.Time      `json:"created_at"`
	Standing  TenantStanding `json:"standing,omitzero" enum:"suspended,deleting,deleted" doc:"Absent while it is active."`
	Since     time.Time      `json:"since,omitzero" doc:"When its standing last changed."`
	External  bool           `json:"external,omitzero" doc:"Set if a host's sign-in made it, and not the operator."`
	Isolation string         `json:"isolation,omitzero" doc:"If set, its code runs only under this isolation."`
}

// IsolationRequest says where a tenant's code may run.
type IsolationRequest struct {
	Isolation string `json:"isolation" example:"gvisor" doc:"The one that all its code must run under. Empty lifts the requirement."`
}

// TenantStanding says whether a tenant may use the platform.
type TenantStanding string

// The standings. A deletion cannot be undone.
const (
	TenantActive    TenantStanding = ""
	TenantSuspended TenantStanding = "suspended"
	TenantDeleting  TenantStanding = "deleting"
	TenantDeleted   TenantStanding = "deleted"
)

// Gone reports whether the tenant's deletion has begun.
func (s TenantStanding) Gone() bool { return s == TenantDeleting || s == TenantDeleted }

// AuditEntry records one act, or one refusal of authority.
type AuditEntry struct {
	At     time.Time         `json:"at"`
	Actor  string            `json:"actor"`
	Key    string            `json:"key,omitzero"`
	Action string            `json:"action"`
	Scope  string            `json:"scope,omitzero"`
	Target string            `json:"target,omitzero"`
	Detail map[string]string `json:"detail,omitzero"`
}

// AuditFilter selects the entries that meet all of its parts. The zero value selects every entry.
type AuditFilter struct {
	// Actor is a subject, or a person's name.
	Actor string
	// Action is a whole one, such as "tool.publish", or its first word.
	Action string
	Scope  string
	// Text is a part of the target or of a detail, in any case.
	Text    string
	Refused bool
	Before  time.Time
}

// Scope is a part of a tenant with tools, policies and secrets of its own.
type Scope struct {
	Name string `json:"name"`
}
