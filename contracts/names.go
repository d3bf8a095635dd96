package contracts

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// DefaultScope is the scope that clients use unless told otherwise.
const DefaultScope = "default"

var (
	isName = matcher(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)
	// A leading underscore marks an ID that the platform made (I3).
	isID = matcher(`^[A-Za-z0-9_][A-Za-z0-9_.:-]{0,127}$`)
	// A slash would be ambiguous in an operation's name, and dots alone in a URL.
	isTenant  = matcher(`^[A-Za-z0-9_-][!-.0-~]{0,127}$`)
	isSubject = matcher(`^[A-Za-z0-9][A-Za-z0-9_.:@+/-]{0,127}$`)
	isPerson  = matcher(`^oidc~[0-9a-f]{32}$`)
)

// CheckName checks the name of a tool, scope, profile or executor, or of a tenant that the platform creates.
func CheckName(what, name string) error {
	if !isName(name) {
		return InvalidRequest.Errorf(
			"%s name %.80q must be 1 to 64 letters, digits, _ or -, starting with a letter", what, name,
		)
	}
	return nil
}

// CheckTenant checks the name of any tenant. One from a host's own sign-in may be a domain or a UUID.
func CheckTenant(name string) error {
	if !isTenant(name) {
		return InvalidRequest.Errorf(
			"tenant name %.140q must be 1 to 128 ASCII characters with no space or slash, starting with a letter, a digit, _ or -",
			name,
		)
	}
	return nil
}

// CheckID checks an ID that a caller chose.
func CheckID(id string) error {
	if !isID(id) || id[0] == '_' {
		return InvalidRequest.Errorf(
			"ID %.140q must be 1 to 128 of A-Z a-z 0-9 _ . : -, starting with a letter or digit", id,
		)
	}
	return nil
}

// CheckReference checks an ID that refers to something which a caller or the
// platform has already named.
func CheckReference(id string) error {
	if isID(id) {
		return nil
	}
	return CheckID(id)
}

// PersonSubject is the subject of whoever an identity provider knows as sub. No key can have it.
func PersonSubject(issuer, sub string) string {
	sum := sha256.Sum256([]byte(issuer + " " + sub)) // an issuer is a URL, which has no space
	return fmt.Sprintf("oidc~%x", sum[:16])
}

// CheckSubject checks the name of a caller: a key's holder, or a PersonSubject.
func CheckSubject(subject string) error {
	if isPerson(subject) {
		return nil
	}
	return CheckKeySubject(subject)
}

// CheckKeySubject checks the name of a key's holder.
func CheckKeySubject(subject string) error {
	if !isSubject(subject) {
		return InvalidRequest.Errorf(
			"subject %.140q must be 1 to 128 of A-Z a-z 0-9 _ . : @ + / -, starting with a letter or digit", subject,
		)
	}
	return nil
}

// CheckReason checks the explanation that some acts must carry.
func CheckReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return InvalidRequest.Errorf("a reason is required")
	}
	return CheckSize("the reason", len(reason), MaxTextBytes)
}

// Namespace is where a thing lives. Its tenant always comes from a key.
type Namespace struct {
	Tenant string `json:"tenant"`
	Scope  string `json:"scope"`
}
