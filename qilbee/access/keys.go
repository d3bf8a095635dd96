package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/audit"
	"github.com/qilbee-tools/platform/storage"
)

const (
	keys storage.Table[contracts.Key] = "key"
	// tokens is keyed by a token's hash. A token is random, so a fast hash is enough.
	tokens storage.Table[tokenOwner] = "token"

	maxScopes = 256

	tokenPrefix = "qb_"
)

type tokenOwner struct {
	Tenant   string `json:"tenant"`
	Key      string `json:"key"`
	Operator bool   `json:"operator,omitzero"`
}

// noTenant is the namespace of records that belong to no tenant.
var noTenant contracts.Namespace

// Directory keeps tenants and their keys. It is the default Authenticator.
type Directory struct {
	Gate Gate
	// Halted, if set, refuses new tenants while a restore may still bring back calls under their names.
	Halted func() error
	// Gather, if set, may delay the reading of a tenant's key, as quota.Quota.Gather does.
	Gather func(ctx context.Context, tenant string)
}

// NewToken returns a bearer token. Its prefix lets secret scanners find it.
func NewToken() string { return tokenPrefix + rand.Text() + rand.Text() }

// Authenticate implements Authenticator.
func (d Directory) Authenticate(ctx context.Context, token string) (contracts.Principal, error) {
	store := d.Gate.Store
	owner, key, err := d.keyOf(ctx, digest.Bytes([]byte(token)))
	if err != nil {
		return contracts.Principal{}, err
	}
	caller := contracts.Principal{Tenant: key.Tenant, Operator: owner.Operator, Key: key.ID, Grant: key.Grant}
	var now time.Time
	if !key.ExpiresAt.IsZero() {
		if now, err = storage.Now(ctx, store); err != nil {
			return contracts.Principal{}, err
		}
	}
	if why := whyInvalid(key, now); why != "" {
		d.Gate.auditRefusal(ctx, Permit{contracts.Namespace{Tenant: key.Tenant}, caller, "authenticate"}, why)
		return contracts.Principal{}, contracts.Unauthenticated.Errorf("%s", why)
	}
	return caller, nil
}

// knownToken caches a token's owner. createdAt tells its key from one
// that was made under the same ID after a restore.
type knownToken struct {
	tokenOwner
	createdAt time.Time
}

// keyOf remembers whose a token is, and always reads the key from the store (I10).
func (d Directory) keyOf(ctx context.Context, hash digest.Digest) (tokenOwner, contracts.Key, error) {
	read := func(owner tokenOwner) (storage.Row[contracts.Key], error) {
		return keys.Get(ctx, d.Gate.Store, contracts.Namespace{Tenant: owner.Tenant}, owner.Key)
	}
	if known, ok := d.Gate.tokens.Get(hash); ok {
		if d.Gather != nil {
			d.Gather(ctx, known.Tenant)
		}
		if key, err := read(known.tokenOwner); err != nil || key.Value.CreatedAt.Equal(known.createdAt) {
			return known.tokenOwner, key.Value, err
		}
	}
	owner, err := tokens.Get(ctx, d.Gate.Store, noTenant, hash.Hex())
	if err != nil || !owner.Exists() {
		err = cmp.Or(err, contracts.Unauthenticated.Errorf("this server does not know the key"))
		return tokenOwner{}, contracts.Key{}, err
	}
	key, err := read(owner.Value)
	if key.Exists() {
		d.Gate.tokens.Put(hash, knownToken{owner.Value, key.Value.CreatedAt}, 512)
	}
	return owner.Value, key.Value, err
}

// whyInvalid says why a key no longer works, if it does not.
func whyInvalid(key contracts.Key, now time.Time) string {
	switch {
	case !key.RevokedAt.IsZero():
		return "the key was revoked"
	case !key.ExpiresAt.IsZero() && !now.Before(key.ExpiresAt):
		return "the key has expired"
	}
	return ""
}

// CreateKey issues a key in the caller's tenant. A repeat returns it without its token.
func (d Directory) CreateKey(
	ctx context.Context, caller contracts.Principal, id string, grant contracts.Grant,
) (issued contracts.IssuedKey, err error) {
	permit, err := d.Gate.InTenant(ctx, caller, "key.create", contracts.CanTenantAdmin)
	if err != nil {
		return issued, err
	}
	if err := cmp.Or(contracts.CheckID(id), checkGrant(grant)); err != nil {
		return issued, err
	}
	if slices.Contains(grant.Capabilities, contracts.CanExecutorAdmin) && !caller.Operator {
		return issued, d.Gate.Refuse(ctx, permit, "only the operator's tenant can hold executor_admin")
	}
	err = storage.Transact(ctx, d.Gate.Store, func(tx *storage.Tx) error {
		existing, err := keys.Get(ctx, d.Gate.Store, permit.In, id)
		switch {
		case err != nil:
			return err
		case existing.Exists() && !sameGrant(existing.Value.Grant, grant):
			return contracts.IdempotencyConflict.Errorf("there is already a key %q, with another grant", id)
		case existing.Exists():
			issued = contracts.IssuedKey{Key: existing.Value}
		case !grant.ExpiresAt.IsZero() && !grant.ExpiresAt.After(tx.Now):
			return contracts.InvalidRequest.Errorf("the key's expiry is in the past")
		default:
			issued = issue(tx, permit, tokenOwner{caller.Tenant, id, caller.Operator}, grant, NewToken())
		}
		return nil
	})
	return issued, err
}

func issue(tx *storage.Tx, permit Permit, owner tokenOwner, grant contracts.Grant, token string) contracts.IssuedKey {
	key := contracts.Key{ID: owner.Key, Tenant: owner.Tenant, Grant: grant, CreatedAt: tx.Now}
	keys.New(contracts.Namespace{Tenant: key.Tenant}, key.ID, key).Put(tx)
	tokens.New(noTenant, digest.Bytes([]byte(token)).Hex(), owner).Put(tx)
	permit.In.Tenant = key.Tenant
	permit.Audit(tx, key.ID, map[string]string{
		"subject": grant.Subject, "scopes": list(grant.Scopes, ","), "capabilities": list(grant.Capabilities, ","),
	})
	return contracts.IssuedKey{Key: key, Token: token}
}

// RotateKey issues a key with the grant and the lifetime of another, which then
// expires after the overlap. A repeat returns the new key without its token.
func (d Directory) RotateKey(
	ctx context.Context, caller contracts.Principal, id string, request contracts.RotateRequest,
) (issued contracts.IssuedKey, err error) {
	const longestOverlap = 365 * 24 * time.Hour
	permit, err := d.Gate.InTenant(ctx, caller, "key.rotate", contracts.CanTenantAdmin)
	if err != nil {
		return issued, err
	}
	if err := cmp.Or(contracts.CheckID(id), contracts.CheckID(request.ID)); err != nil {
		return issued, err
	}
	if request.OverlapMS < 0 || request.OverlapMS > longestOverlap.Milliseconds() {
		return issued, contracts.InvalidRequest.Errorf("the overlap must be between nothing and a year")
	}
	err = storage.Transact(ctx, d.Gate.Store, func(tx *storage.Tx) error {
		old, err := keys.Find(ctx, d.Gate.Store, permit.In, id)
		if err != nil {
			return err
		}
		successor, err := keys.Get(ctx, d.Gate.Store, permit.In, request.ID)
		issued = contracts.IssuedKey{Key: successor.Value}
		switch {
		case err != nil || old.Value.ReplacedBy == request.ID:
			return err
		case successor.Exists():
			return contracts.IdempotencyConflict.Errorf("there is already a key %q", request.ID)
		case old.Value.ReplacedBy != "":
			return contracts.IdempotencyConflict.Errorf("key %s was already replaced by %s", id, old.Value.ReplacedBy)
		case whyInvalid(old.Value, tx.Now) != "":
			return contracts.IdempotencyConflict.Errorf("%s: create a new one", whyInvalid(old.Value, tx.Now))
		}
		grant, ends := old.Value.Grant, tx.Now.Add(time.Duration(request.OverlapMS)*time.Millisecond)
		if !grant.ExpiresAt.IsZero() {
			grant.ExpiresAt = tx.Now.Add(grant.ExpiresAt.Sub(old.Value.CreatedAt))
		}
		old.Value.ReplacedBy = request.ID
		if old.Value.ExpiresAt.IsZero() || ends.Before(old.Value.ExpiresAt) {
			old.Value.ExpiresAt = ends
		}
		old.Put(tx)
		expiry := old.Value.ExpiresAt.Format(time.RFC3339)
		permit.Audit(tx, id, map[string]string{"replaced_by": request.ID, "expires_at": expiry})
		issued = issue(tx, permit, tokenOwner{caller.Tenant, request.ID, caller.Operator}, grant, NewToken())
		return nil
	})
	return issued, err
}

// RevokeKey ends a key for good.
func (d Directory) RevokeKey(ctx context.Context, caller contracts.Principal, id string) (contracts.Key, error) {
	var row storage.Row[contracts.Key]
	permit, err := d.Gate.InTenant(ctx, caller, "key.revoke", contracts.CanTenantAdmin)
	if err != nil {
		return row.Value, err
	}
	if err := contracts.CheckID(id); err != nil {
		return row.Value, err
	}
	err = storage.Transact(ctx, d.Gate.Store, func(tx *storage.Tx) (err error) {
		if row, err = keys.Find(ctx, d.Gate.Store, permit.In, id); err == nil && row.Value.RevokedAt.IsZero() {
			row.Value.RevokedAt = tx.Now
			row.Put(tx)
			permit.Audit(tx, id, nil)
		}
		return err
	})
	return row.Value, err
}

// Keys lists the keys of the caller's tenant.
func (d Directory) Keys(
	ctx context.Context, caller contracts.Principal, page contracts.PageRequest,
) (contracts.Page[contracts.Key], error) {
	if _, err := d.Gate.InTenant(ctx, caller, "key.list", contracts.CanTenantAdmin); err != nil {
		return contracts.Page[contracts.Key]{}, err
	}
	return keys.Page(ctx, d.Gate.Store, storage.Query{Tenant: caller.Tenant}, page)
}

// AuditLog lists what has been done and refused in the caller's tenant, newest first.
func (d Directory) AuditLog(
	ctx context.Context, caller contracts.Principal, filter contracts.AuditFilter, page contracts.PageRequest,
) (contracts.Page[contracts.AuditEntry], error) {
	if _, err := d.Gate.InTenant(ctx, caller, "audit.list", contracts.CanAudit); err != nil {
		return contracts.Page[contracts.AuditEntry]{}, err
	}
	return audit.Search(ctx, d.Gate.Store, caller.Tenant, filter, page)
}

func checkGrant(grant contracts.Grant) error {
	return cmp.Or(CheckAuthority("a key", grant.Scopes, grant.Capabilities), contracts.CheckKeySubject(grant.Subject))
}

// CheckAuthority checks the scopes and capabilities of what gives them, such as "a key".
func CheckAuthority(what string, scopes []string, capabilities []contracts.Capability) error {
	known := contracts.Capabilities()
	for _, capability := range capabilities {
		if !slices.Contains(known, capability) {
			return contracts.InvalidRequest.Errorf(
				"%.40q is not a capability; they are: %s", capability, list(known, ", "),
			)
		}
	}
	for _, scope := range scopes {
		if err := contracts.CheckName("scope", scope); err != nil && scope != contracts.AllScopes {
			return err
		}
	}
	if len(capabilities) == 0 || len(capabilities) > len(known) || len(scopes) == 0 || len(scopes) > maxScopes {
		return contracts.InvalidRequest.Errorf(
			"%s needs 1 to %d capabilities, and 1 to %d scopes", what, len(known), maxScopes,
		)
	}
	return nil
}

func sameGrant(a, b contracts.Grant) bool {
	return a.Subject == b.Subject && slices.Equal(a.Scopes, b.Scopes) && slices.Equal(a.Capabilities, b.Capabilities) &&
		a.ExpiresAt.Equal(b.ExpiresAt)
}
