package contracts

import (
	"strings"
	"time"
)

// The limits of a secret. A shorter value would be found in ordinary outputs, and fail them.
const (
	MinSecretBytes = 4
	maxSecretBytes = 16 << 10
	MaxSecrets     = 32
)

// WithheldSecret stands in for a secret where code must find the variable, and may not have the value.
const WithheldSecret = "withheld-until-release"

var (
	isSecretName = matcher(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)
	// isProxyVariable matches those through which a tool finds its proxy, and whom to trust.
	isProxyVariable = matcher(`(?i)^((https?|all|no)_proxy|ssl_cert_(file|dir)|(requests|curl)_ca_bundle)$`)
)

// Secret describes a stored secret. No answer ever holds its value.
type Secret struct {
	Name    string    `json:"name"`
	Removed bool      `json:"removed,omitzero"`
	SetBy   string    `json:"set_by"`
	SetAt   time.Time `json:"set_at"`
	// Warning, in the answer to a removal, says that older values were not destroyed, and what to do.
	Warning string `json:"warning,omitzero"`
}

// SecretRequest sets or rotates a secret.
type SecretRequest struct {
	Value string `json:"value"`
}

// CheckSecretName checks the name of a secret, which is that of its environment variable.
func CheckSecretName(name string) error {
	if !isSecretName(name) || isProxyVariable(name) {
		return InvalidRequest.Errorf(
			"secret name %.80q must be 1 to 64 letters, digits or _, starting with a letter, and not a variable of the proxy",
			name,
		)
	}
	return nil
}

// Check refuses a value that could not be an environment variable, or could not be masked.
func (r SecretRequest) Check() error {
	if len(r.Value) < MinSecretBytes || strings.ContainsRune(r.Value, 0) {
		return InvalidRequest.Errorf("a secret must be at least %d bytes long, with no NUL in it", MinSecretBytes)
	}
	return CheckSize("the secret", len(r.Value), maxSecretBytes)
}
