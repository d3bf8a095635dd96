package storage

import (
	"context"
	"fmt"
	"regexp"
)

// Secrets keeps credentials apart from the records. A name is segments of
// letters, digits, _ and -, joined by /.
type Secrets interface {
	// Get returns a secret, or ErrNotFound.
	Get(ctx context.Context, name string) (string, error)

	// Put sets a secret. It is durable on return, and a concurrent Get sees
	// the old value or the new one.
	Put(ctx context.Context, name, value string) error
}

// VersionedSecrets is Secrets in which Put leaves a secret's earlier values readable.
type VersionedSecrets interface {
	Secrets

	// DestroyOlderVersions destroys for good every value of a secret but its
	// newest. It does nothing to a secret that does not exist.
	DestroyOlderVersions(ctx context.Context, name string) error
}

// DestroyOlderVersions destroys a secret's earlier values, if the back end keeps any.
func DestroyOlderVersions(ctx context.Context, secrets Secrets, name string) error {
	if versioned, ok := secrets.(VersionedSecrets); ok {
		return versioned.DestroyOlderVersions(ctx, name)
	}
	return nil
}

var secretNamePattern = regexp.MustCompile(`^[A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*$`)

// CheckSecretName refuses a name that could lead out of a back end's own folder or prefix.
func CheckSecretName(name string) error {
	if !secretNamePattern.MatchString(name) {
		return fmt.Errorf("%q is not a secret's name", name)
	}
	return nil
}
